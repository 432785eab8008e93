// The tasks of map_tasks.h.
#include "backends/cpu/ops/map.h"
#include "backends/cpu/simd/schedule.h"
#include "small/elementary/functions.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// `length` is a multiple of two vectors, whose chains of instructions overlap.
template <class R, EntryFunction kFunction>
void map_vectors(const R* x, const R* y, const R* z, R* to, Index length) {
  const Tag<R> tag;
  const auto value = [&](Index k) LANEWISE_LAMBDA {
    return vector_value<R, kFunction>(hn::LoadU(tag, x + k), hn::LoadU(tag, y + k),
                                      hn::LoadU(tag, z + k));
  };
  for (Index k = 0; k < length; k += 2 * kLanes<R>) {
    const Vec<R> first = value(k);
    const Vec<R> second = value(k + kLanes<R>);
    hn::StoreU(first, tag, to + k);
    hn::StoreU(second, tag, to + k + kLanes<R>);
  }
}

#define LANEWISE_MAP_VECTORS(name) &map_vectors<R, EntryFunction::name>,
template <class R>
constexpr std::array kMapVectors{LANEWISE_FOR_EACH_ENTRY_FUNCTION(LANEWISE_MAP_VECTORS)};
#undef LANEWISE_MAP_VECTORS

constexpr Index kPiece = 256;

/// Of a line of entries, converted to T. An absent line is zeros.
template <class T>
void read_piece(const ConstView& x, const Chunk& chunk, Index first, Index length, T* to) {
  if (!x) return void(std::fill_n(to, length, T{0}));
  with_stored_type(x.dtype(), [&]<class S>(S) {
    const auto line = chunk.of<S>(x).from(first);
    for (Index k = 0; k < length; ++k) to[k] = loaded<T>(line.data[k * line.batch_stride]);
  });
}

/// A line of entries, a piece at a time. Operands that are not contiguous, or not of the type T, go
/// through a buffer.
template <class T>
void map_line(const MapTask& task, const Chunk& chunk) {
  const std::array operands{&task.x, &task.y, &task.z};
  T buffers[4][kPiece];
  for (Index first = 0; first < chunk.count; first += kPiece) {
    const Index length = std::min(kPiece, chunk.count - first);
    Index padded = length;
    if constexpr (!std::is_integral_v<T>) padded = round_up(length, 2 * kLanes<T>);
    const auto lies_whole = [&](const auto& x) {
      return x && x.dtype() == dtype_of<T> && x.strides()[chunk.axis] == 1 && length == padded;
    };
    T* const to = lies_whole(task.to) ? chunk.of<T>(task.to).data + first : buffers[0];
    const T* lines[3];
    for (int i = 0; i < arity(task.function); ++i) {
      const ConstView& x = *operands[i];
      T* const buffer = buffers[i + 1];
      std::fill(lines + i, lines + 3, lies_whole(x) ? chunk.of<T>(x).data + first : buffer);
      if (lies_whole(x) || (first > 0 && (!x || x.strides()[chunk.axis] == 0))) continue;
      read_piece(x, chunk, first, length, buffer);
      std::fill(buffer + length, buffer + padded, buffer[length - 1]);
    }
    if constexpr (std::is_integral_v<T>) {
      for (Index k = 0; k < length; ++k)
        to[k] = entry_value(task.function, lines[0][k], lines[1][k], lines[2][k]);
    } else {
      kMapVectors<T>[static_cast<int>(task.function)](lines[0], lines[1], lines[2], to, padded);
    }
    if (to != buffers[0]) continue;
    with_stored_type(task.to.dtype(), [&]<class S>(S) {
      const auto line = chunk.of<S>(task.to).from(first);
      for (Index k = 0; k < length; ++k) line.data[k * line.batch_stride] = stored<S>(to[k]);
    });
  }
}

void write_literal(const LiteralTask& task, const Chunk& chunk) {
  with_stored_type(task.to.dtype(), [&]<class S>(S) {
    for (Index matrix = 0; matrix < chunk.count; ++matrix) {
      const auto to = chunk.of<S>(task.to).from(matrix);
      for (Index i = 0; i < to.rows; ++i) {
        for (Index j = 0; j < to.cols; ++j) to(i, j) = stored<S>(task.values[i * to.cols + j]);
      }
    }
  });
}

/// `from` and `to` have one type.
void gather(const GatherTask& task, const Chunk& chunk) {
  with_stored_type(task.to.dtype(), [&]<class S>(S) {
    for (Index matrix = 0; matrix < chunk.count; ++matrix) {
      const auto from = chunk.of<S>(task.from).from(matrix);
      const auto to = chunk.of<S>(task.to).from(matrix);
      const auto indices = chunk.of<std::int64_t>(task.indices).from(matrix);
      const Index cols = task.scatters ? to.cols : from.cols;
      const Index size = cols * (task.scatters ? to.rows : from.rows);
      for (Index i = 0; i < indices.rows; ++i) {
        for (Index j = 0; j < indices.cols; ++j) {
          const Index k = indices(i, j);
          const bool is_inside = k >= 0 && k < size;
          if (!task.scatters) {
            to(i, j) = is_inside ? from(k / cols, k % cols) : S{0};
          } else if (is_inside) {
            using T = std::conditional_t<std::is_integral_v<S>, std::int64_t, S>;
            S& total = to(k / cols, k % cols);
            total =
                stored<S>(entry_value(EntryFunction::add, loaded<T>(total), loaded<T>(from(i, j))));
          }
        }
      }
    }
  });
}

}  // namespace

void run_map(const MapTask& task, const Context& context) {
  // With each entry as a matrix of its own, the batch plan finds the longest lines.
  MapTask lines = task;
  for_each_operand(lines, [](auto& operand) { operand = operand.with_axis(-1).with_axis(-1); });
  plan_batch(lines);
  const DType dtype = task.arithmetic();
  const Cost cost{.dtype = size_of(dtype) == sizeof(float) ? dtype : DType::float64,
                  .elements = 2,
                  .in_lanes = true,
                  .tiles = 2};
  with_arithmetic_type(dtype, [&]<class T>(T) { run_chunks(map_line<T>, lines, cost, context); });
}

void add_map(KernelTable& table) {
  table.add(run_map);
  table.add<LiteralTask>([](const LiteralTask& task, const Context& context) {
    run_chunks(write_literal, task, {.elements = area(task.to)}, context);
  });
  table.add<GatherTask>([](const GatherTask& task, const Context& context) {
    run_chunks(gather, task, {.elements = 4 * area(task.indices)}, context);
  });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
