#include "backends/cuda/backend.h"

namespace lanewise::gpu {

void add_cholesky(CudaBackend& table) {
  table.add<CholeskyTask>([](Queue& queue, const CholeskyTask& task) {
    constexpr Form kForm = Form::positive_definite;
    const OnChipJob job{.goal = Goal::factors,
                        .form = kForm,
                        .a = task.a,
                        .result = task.l,
                        .zeroes_lost_pivot = task.zeroes_lost_pivot,
                        .status = task.status};
    if (try_on_chip(queue, job)) return;
    in_slabs(queue, task, matrix_bytes(task.a), [&](const CholeskyTask& part) {
      const Factors l = factor_cholesky(queue, part.a, part.l);
      if (part.zeroes_lost_pivot) mark_lost_pivots(queue, l.matrix, kForm);
      judge(queue, {.form = kForm, .a = l.matrix, .x = part.l, .status = part.status});
    });
  });
}

}  // namespace lanewise::gpu
