// Entrywise products, and the merging of `info`.
#include "backends/any_element.h"
#include "backends/cpu/ops/map.h"
#include "backends/cpu/simd/schedule.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T>
void multiply_chunk(const MultiplyTask& task, const Chunk& chunk) {
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    const auto x = chunk.of<T>(task.x).from(matrix);
    const auto y = chunk.of<T>(task.y).from(matrix);
    const auto to = chunk.of<T>(task.to).from(matrix);
    for (Index i = 0; i < to.rows; ++i) {
      for (Index j = 0; j < to.cols; ++j) to(i, j) = x.value(i, j) * y.value(i, j);
    }
  }
}

void multiply(const MultiplyTask& task, const Context& context) {
  constexpr double kLeastForVectors = 64;
  if (!is_complex(task.to.dtype()) && area(task.to) >= kLeastForVectors) {
    return run_map({EntryFunction::multiply, task.x, task.y, {}, task.to}, context);
  }
  const Cost cost{.dtype = task.to.dtype(), .elements = 3 * area(task.to)};
  with_compute_type(cost.dtype,
                    [&]<class T>(T) { run_chunks(multiply_chunk<T>, task, cost, context); });
}

void merge_chunk(const FirstFailureTask& task, const Chunk& chunk) {
  const auto info = chunk.of<std::int32_t>(task.info);
  const auto later = chunk.of<std::int32_t>(task.later);
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    const std::int32_t found = *later.from(matrix).data;
    std::int32_t& held = *info.from(matrix).data;
    if (found == 0) continue;
    if (held == 0) held = offset_info(found, task.offset);
    if (task.flags != nullptr)
      std::atomic_ref(*task.flags) |= found < 0 ? Status::kBadPivots : Status::kFailed;
  }
}

}  // namespace

void add_entrywise(KernelTable& table) {
  table.add(multiply);
  table.add<FirstFailureTask>([](const FirstFailureTask& task, const Context& context) {
    run_chunks(merge_chunk, task, {.elements = 2}, context);
  });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
