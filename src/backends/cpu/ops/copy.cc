// Copies, conversions to and from the half types, and masks.
#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/schedule.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Overwrites what a CopyTask masks out.
template <class T>
void mask(const CopyTask& task, Strided<T> to, Index count, T zero, T one) {
  using Part = CopyTask::Part;
  if (task.from && task.part == Part::all && task.diagonal == CopyTask::Diagonal::keep) return;
  for (Index matrix = 0; matrix < count; ++matrix, to = to.from(1)) {
    for (Index i = 0; i < to.rows; ++i) {
      const Index begin = task.from && task.part != Part::upper ? i + 1 : 0;
      const Index end = !task.from || task.part == Part::lower ? to.cols
                        : task.part == Part::upper             ? std::min(i, to.cols)
                                                               : 0;
      for (Index j = begin; j < end; ++j) to(i, j) = zero;
      if (i < to.cols && task.diagonal != CopyTask::Diagonal::keep) {
        to(i, i) = task.diagonal == CopyTask::Diagonal::one ? one : zero;
      }
    }
  }
}

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <class From, class To>
HWY_NOINLINE void copy_as(const CopyTask& task, const Chunk& chunk) {
  const auto from = chunk.of<From>(task.from);
  const auto to = chunk.of<To>(task.to);
  if constexpr (kIsHalf<From> || kIsHalf<To> || std::is_integral_v<To>) {
    if (from) convert_matrices(from, to, chunk.count);
  } else {
    if (from) copy_matrices(from, to, chunk.count);
  }
  mask(task, to, chunk.count, static_cast<To>(0.0F), static_cast<To>(1.0F));
}

template <class To>
void copy_to_float32_or_half(const CopyTask& task, const Chunk& chunk) {
  if (task.from.dtype() == DType::float16) return copy_as<Float16, To>(task, chunk);
  if (task.from.dtype() == DType::bfloat16) return copy_as<BFloat16, To>(task, chunk);
  copy_as<float, To>(task, chunk);
}

void compute(const CopyTask& task, const Chunk& chunk) {
  switch (task.to.dtype()) {
    case DType::float32: return copy_to_float32_or_half<float>(task, chunk);
    case DType::float16: return copy_to_float32_or_half<Float16>(task, chunk);
    case DType::bfloat16: return copy_to_float32_or_half<BFloat16>(task, chunk);
    case DType::float64: return copy_as<double, double>(task, chunk);
    case DType::complex64: return copy_as<std::complex<float>, std::complex<float>>(task, chunk);
    case DType::complex128: return copy_as<std::complex<double>, std::complex<double>>(task, chunk);
    default: return copy_as<std::int32_t, std::int32_t>(task, chunk);
  }
}

void run(const CopyTask& task, const Context& context) {
  const Cost cost{.dtype = task.to.dtype(), .elements = 2 * area(task.to)};
  Schedule(task.to, cost, context).for_each([&](const Chunk& chunk) { compute(task, chunk); });
}

}  // namespace

void add_copy(KernelTable& table) { table.add(run); }

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
