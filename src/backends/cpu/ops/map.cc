// Functions of entries: for a tile, and for a MapTask.
#include "backends/cpu/ops/map/map.h"
#include "backends/cpu/ops/map/functions.h"
#include "backends/cpu/simd/schedule.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class R, EntryFunction kFunction>
void map_entries(const TileStep& step, Index base, Index bytes) {
  const Index count = step.rows;
  const Index* entry = step.entries;
  for (const Index* const end = entry + count; entry != end; ++entry) {
    const auto operand = [&](int i) { return base + entry[std::min(i, arity(kFunction)) * count]; };
    const Index to = operand(0);
    const Index x = operand(1);
    const Index y = operand(2);
    const Index z = operand(3);
    const auto one = [&](Index at) LANEWISE_LAMBDA {
      return vector_value<R, kFunction>(vector_at<R>(x + at), vector_at<R>(y + at),
                                        vector_at<R>(z + at));
    };
    for (Index at = 0; at < bytes; at += 2 * kVectorBytes<R>) {
      const Vec<R> first = one(at);
      const Vec<R> second = one(at + kVectorBytes<R>);
      set_vector_at<R>(to + at, first);
      set_vector_at<R>(to + at + kVectorBytes<R>, second);
    }
  }
}

/// A line of entries, a piece at a time. Operands that are not contiguous go through a buffer.
template <class R>
void map_line(const MapTask& task, const Chunk& chunk) {
  constexpr Index kPiece = 256;
  constexpr Index kPair = 2 * kLanes<R>;
  const auto to = chunk.of<R>(task.to);
  const std::array operands{chunk.of<R>(task.x), chunk.of<R>(task.y), chunk.of<R>(task.z)};
  const TileKernel kernel = map_kernels<R>()[static_cast<int>(task.function)];
  R buffers[4][kPiece];
  for (Index first = 0; first < chunk.count; first += kPiece) {
    const Index length = std::min(kPiece, chunk.count - first);
    const Index padded = round_up(length, kPair);
    const auto lies_whole = [&](const auto& line) {
      return line.batch_stride == 1 && length == padded;
    };
    Index places[4] = {address_of(lies_whole(to) ? to.data + first : buffers[0])};
    for (int i = 0; i < arity(task.function); ++i) {
      const Strided<const R> line = operands[i].from(first);
      R* const buffer = buffers[i + 1];
      places[i + 1] = address_of(lies_whole(line) ? line.data : buffer);
      if (lies_whole(line) || (line.batch_stride == 0 && first > 0)) continue;
      for (Index k = 0; k < length; ++k) buffer[k] = line.data[k * line.batch_stride];
      std::fill(buffer + length, buffer + padded, buffer[length - 1]);
    }
    kernel({.entries = places, .rows = 1}, 0, padded * Index{sizeof(R)});
    if (lies_whole(to)) continue;
    for (Index k = 0; k < length; ++k) to.data[(first + k) * to.batch_stride] = buffers[0][k];
  }
}

template <class From, class To>
void convert_line(const MapTask& task, const Chunk& chunk) {
  const auto from = chunk.of<From>(task.x);
  const auto to = chunk.of<To>(task.to);
  for (Index k = 0; k < chunk.count; ++k) {
    const From value = *from.from(k).data;
    if constexpr (std::is_integral_v<To>) {
      *to.from(k).data = as_int32(value);
    } else {
      *to.from(k).data = static_cast<To>(value);
    }
  }
}

template <class R>
Kernel<MapTask> kernel_for(const MapTask& task) {
  if (task.x.dtype() == DType::int32) return convert_line<std::int32_t, R>;
  return task.to.dtype() == DType::int32 ? convert_line<R, std::int32_t> : map_line<R>;
}

template <class R>
void write_literal(const LiteralTask& task, const Chunk& chunk) {
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    const auto to = chunk.of<R>(task.to).from(matrix);
    for (Index i = 0; i < to.rows; ++i) {
      for (Index j = 0; j < to.cols; ++j) to(i, j) = static_cast<R>(task.values[i * to.cols + j]);
    }
  }
}

}  // namespace

template <class R>
const std::array<TileKernel, kEntryFunctions>& map_kernels() {
#define LANEWISE_KERNEL(name) &map_entries<R, EntryFunction::name>,
  static constexpr std::array kAll{LANEWISE_FOR_EACH_ENTRY_FUNCTION(LANEWISE_KERNEL)};
  return kAll;
}
template decltype(map_kernels<float>) map_kernels<float>;
template decltype(map_kernels<double>) map_kernels<double>;

void run_map(const MapTask& task, const Context& context) {
  // With each entry as a matrix of its own, the batch plan finds the longest lines.
  MapTask lines = task;
  for_each_operand(lines, [](auto& operand) { operand = operand.with_axis(-1).with_axis(-1); });
  plan_batch(lines);
  const bool is_double = task.x.dtype() == DType::float64 || task.to.dtype() == DType::float64;
  run_chunks(is_double ? kernel_for<double>(task) : kernel_for<float>(task), lines,
             {.dtype = is_double ? DType::float64 : DType::float32,
              .elements = 2,
              .in_lanes = true,
              .tiles = 2},
             context);
}

void add_map(KernelTable& table) {
  table.add(run_map);
  table.add<LiteralTask>([](const LiteralTask& task, const Context& context) {
    run_chunks(task.to.dtype() == DType::float64 ? write_literal<double> : write_literal<float>,
               task, {.elements = area(task.to)}, context);
  });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
