#include "backends/cuda/backend.h"

namespace lanewise::gpu {
namespace {

constexpr Index kTemporaries = 3;  // a scaled copy, its factors and its inverse

void run_blocked(Queue& queue, const RcondTask& task) {
  const Temporary scaled = copy_to_compute_in(queue, task.a);
  const Temporary norm = queue.temporary(real_type(scaled.dtype()), task.rcond.shape());
  normalise(queue, scaled, norm);
  const OwnedFactors lu = factor_lu(queue, scaled);
  finish_rcond(queue, norm, lu.matrix, inverse_of(queue, lu), task.rcond);
}

void run(Queue& queue, const RcondTask& task) {
  const OnChipJob job{.goal = Goal::rcond, .a = task.a, .result = task.rcond};
  if (try_on_chip(queue, job)) return;
  in_slabs(queue, task, kTemporaries * matrix_bytes(task.a), run_blocked);
}

}  // namespace

void add_rcond(CudaBackend& table) { table.add<RcondTask>(run); }

}  // namespace lanewise::gpu
