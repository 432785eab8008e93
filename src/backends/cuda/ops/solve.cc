#include "backends/cuda/backend.h"

namespace lanewise::gpu {
namespace {

void run_blocked(Queue& queue, SolveTask task) {
  const Form given = task.form;
  OwnedFactors factors;
  if (needs_factoring(given)) {
    factors = given == Form::general ? factor_lu(queue, task.a) : factor_cholesky(queue, task.a);
    task.form = given == Form::general ? Form::lu : Form::cholesky;
    task.a = factors.matrix;
    task.pivots = factors.pivots;
  }
  solve_factored(queue, task);
  task.form = given;
  judge(queue, task);
}

void run(Queue& queue, const SolveTask& task) {
  const OnChipJob job{.form = task.form,
                      .a = task.a,
                      .b = task.b,
                      .pivots = task.pivots,
                      .result = task.x,
                      .transposed = task.transposed,
                      .unit_diagonal = task.unit_diagonal,
                      .status = task.status};
  if (try_on_chip(queue, job)) return;
  const Index factors = needs_factoring(task.form) ? matrix_bytes(task.a) : 0;
  in_slabs(queue, task, matrix_bytes(task.x) + factors, run_blocked);
}

}  // namespace

void add_solve(CudaBackend& table) { table.add<SolveTask>(run); }

}  // namespace lanewise::gpu
