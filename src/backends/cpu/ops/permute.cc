// Applies a user's pivots. Each row moves once, by index.
#include <numeric>

#include "backends/cpu/simd/schedule.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T>
HWY_NOINLINE void permute_chunk(const PermuteTask& task, const Chunk& chunk) {
  auto pivots = chunk.of<std::int32_t>(task.pivots);
  auto from = chunk.of<T>(task.from);
  const auto results = chunk.of<T>(task.to);
  const Reporter reporter(task.status, chunk);
  const Scratch<Index> order(results.rows);
  for (Index matrix = 0; matrix < chunk.count;
       ++matrix, pivots = pivots.from(1), from = from.from(1)) {
    const bool valid = valid_pivots(pivots, results.rows);
    reporter.report(matrix, valid ? 0 : -1, results);
    if (!valid) continue;
    std::iota(order.data(), order.data() + results.rows, Index{0});
    for (Index k = 0; k < pivots.rows; ++k) std::swap(order[k], order[pivots(k, 0) - 1]);
    const Strided<T> to = results.from(matrix);
    for (Index i = 0; i < to.rows; ++i) {
      const Index source = task.undo ? i : order[i];
      const Index target = task.undo ? order[i] : i;
      if (from) {
        for (Index j = 0; j < to.cols; ++j) to(target, j) = from.value(source, j);
      } else {
        for (Index j = 0; j < to.cols; ++j) to(target, j) = j == source ? T{1} : T{0};
      }
    }
  }
}

void run(const PermuteTask& task, const Context& context) {
  constexpr double kMatricesMoved = 4;  // two, at half speed
  const Cost cost{.dtype = task.to.dtype(), .elements = kMatricesMoved * area(task.to)};
  with_compute_type(cost.dtype,
                    [&]<class T>(T) { run_chunks(permute_chunk<T>, task, cost, context); });
}

}  // namespace

void add_permute(KernelTable& table) { table.add(run); }

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
