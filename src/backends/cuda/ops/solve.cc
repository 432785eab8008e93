#include "backends/cuda/backend.h"

namespace lanewise::gpu {

void add_solve(CudaBackend& table) {
  table.add<SolveTask>([](Queue& queue, const SolveTask& task) {
    const OnChipJob job{.form = task.form,
                        .a = task.a,
                        .b = task.b,
                        .pivots = task.pivots,
                        .result = task.x,
                        .transposed = task.transposed,
                        .unit_diagonal = task.unit_diagonal,
                        .zeroes_lost_pivot = needs_factoring(task.form),
                        .status = task.status};
    if (try_on_chip(queue, job)) return;
    const Index factor_bytes = needs_factoring(task.form) ? matrix_bytes(task.a) : 0;
    in_slabs(queue, task, matrix_bytes(task.x) + factor_bytes, [&](SolveTask part) {
      Factors factors;
      if (needs_factoring(task.form)) {
        const bool general = task.form == Form::general;
        factors = general ? factor_lu(queue, part.a) : factor_cholesky(queue, part.a);
        mark_lost_pivots(queue, factors.matrix, task.form);
        part.form = general ? Form::lu : Form::cholesky;
        part.a = factors.matrix;
        part.pivots = factors.pivots;
      }
      solve_factored(queue, part, factors.doubts);
      part.form = task.form;
      judge(queue, part);
    });
  });
}

}  // namespace lanewise::gpu
