#include "backends/cuda/backend.h"

namespace lanewise::gpu {
namespace {

void run_blocked(Queue& queue, const LuTask& task) {
  const OwnedFactors lu = factor_lu(queue, task.a, task.pivot, task.lu);
  copy(queue, {.from = lu.pivots, .to = task.pivots});
  judge(queue, {.a = lu.matrix, .x = task.lu, .status = task.status}, !task.pivot);
}

void run(Queue& queue, const LuTask& task) {
  const OnChipJob job{.goal = Goal::factors,
                      .a = task.a,
                      .pivots = task.pivots,
                      .result = task.lu,
                      .pivot = task.pivot,
                      .status = task.status};
  if (try_on_chip(queue, job)) return;
  in_slabs(queue, task, matrix_bytes(task.a), run_blocked);
}

}  // namespace

void add_lu(CudaBackend& table) { table.add<LuTask>(run); }

}  // namespace lanewise::gpu
