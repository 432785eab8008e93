// The singular value decomposition.
#include "backends/cpu/ops/svd/svd.h"

namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// The iteration costs about as much as this many multiply-adds for each entry of a square.
constexpr double kIterationWork = 60;

void run(const SvdTask& task, const Context& context) {
  const Index k = shorter_side(task.a);
  const Kernel<SvdTask> kernel = svd_kernel(task);
  const bool in_lanes = kernel != blocked_svd;
  const bool is_alone = element_count(task.a.batch_shape()) == 1;
  const double per_entry = static_cast<double>(task.u ? 8 * k : 2 * k) + kIterationWork;
  const bool is_large = k >= (is_alone ? cutoffs::kTeamEigh : cutoffs::kVendorSvd) ||
                        (is_alone && area(task.a) > cutoffs::kTeamEntries);
  // The values of large matrices still iterate in lanes.
  constexpr int kMostLanes = 16;
  const Cost cost{.dtype = task.a.dtype(),
                  .multiply_adds = per_entry * area(task.a),
                  .elements = (task.u ? 3 : 1) * area(task.a),
                  .in_lanes = in_lanes,
                  .divisible = is_large,
                  .tiles = in_lanes             ? kSvdStrands
                           : task.u || is_large ? 1
                                                : kMostLanes};
  run_chunks(kernel, task, cost, context);
}

}  // namespace

void add_svd(KernelTable& table) {
  table.add(run);
  table.add(try_svd_backward);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
