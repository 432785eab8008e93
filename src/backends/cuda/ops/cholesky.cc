#include "backends/cuda/backend.h"

namespace lanewise::gpu {
namespace {

void run_blocked(Queue& queue, const CholeskyTask& task) {
  const OwnedFactors l = factor_cholesky(queue, task.a, task.l);
  judge(queue,
        {.form = Form::positive_definite, .a = l.matrix, .x = task.l, .status = task.status});
}

void run(Queue& queue, const CholeskyTask& task) {
  const OnChipJob job{.goal = Goal::factors,
                      .form = Form::positive_definite,
                      .a = task.a,
                      .result = task.l,
                      .status = task.status};
  if (try_on_chip(queue, job)) return;
  in_slabs(queue, task, matrix_bytes(task.a), run_blocked);
}

}  // namespace

void add_cholesky(CudaBackend& table) { table.add<CholeskyTask>(run); }

}  // namespace lanewise::gpu
