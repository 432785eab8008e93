// Least squares, the pseudo-inverse and the rank.
#include "backends/cpu/ops/lstsq/lstsq.h"

#include "backends/cpu/simd/schedule.h"

namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T, bool kInLanes>
void fit(const LstsqTask& task, const Chunk& chunk) {
  const LstsqOperands<T> operands(task, chunk);
  const Doubtful doubtful = kInLanes ? fit_in_lanes(operands, chunk.count)
                                     : fit_blocked(operands, chunk.count, chunk.team);
  if (!doubtful.empty()) fit_by_svd<T>(operands, doubtful, chunk.team);
}

void run(const LstsqTask& task, const Context& context) {
  const ConstView& a = task.a;
  const auto [k, length] = std::minmax({a.rows(), a.cols()});
  const Index count = element_count(a.batch_shape());
  const Index distinct = element_count(distinct_matrices(a).batch_shape());
  const Index cols = task.b ? task.b.cols() : task.x ? k : 0;
  // Above the sizes that keep their bits, a shared matrix is better spread over the lanes.
  const bool in_lanes = cols <= cutoffs::kLanes && suits_lanes(length, std::max(k, cols), distinct);
  const double work = area(a) * static_cast<double>(k + 2 * cols);
  // A chunk factors a shared matrix once, so it takes as many as it may.
  constexpr int kSharers = 1 << 12;
  const Cost cost{.dtype = a.dtype(),
                  .multiply_adds = work,
                  .elements = area(a) + static_cast<double>((k + length) * cols),
                  .in_lanes = in_lanes,
                  .divisible = !in_lanes && work > cutoffs::kTeamWork * (distinct > 1 ? 100 : 1),
                  .shared = &a,
                  .tiles = distinct < count ? kSharers / (in_lanes ? 16 : 1) : 1};
  with_compute_type(a.dtype(), [&]<class T>(T) {
    run_chunks(in_lanes ? fit<T, true> : fit<T, false>, task, cost, context);
  });
}

}  // namespace

void add_lstsq(KernelTable& table) { table.add(run); }

}  // namespace lanewise::cpu::LANEWISE_TARGET
