#include "backends/cuda/backend.h"
#include "backends/cuda/geometry.h"

namespace lanewise::gpu {
namespace {

constexpr Index kDetTemporaries = 2;       // a scaled copy and its factors
constexpr Index kCofactorTemporaries = 3;  // and its inverse

Temporary equilibrated_shifts(const Queue& queue, const View& a) {
  Temporary shifts =
      queue.temporary(DType::int32, a.batch_shape().followed_by({a.rows(), kIntegers}));
  equilibrate(queue, a, shifts);
  return shifts;
}

void run_blocked(Queue& queue, const DetTask& task) {
  if (task.assume == Assume::positive_definite) {
    return finish_determinant(queue, factor_cholesky(queue, task.a), {}, task);
  }
  const Temporary scaled = copy_to_compute_in(queue, task.a);
  const Temporary shifts = equilibrated_shifts(queue, scaled);
  finish_determinant(queue, factor_lu(queue, scaled), shifts, task);
}

void run(Queue& queue, const DetTask& task) {
  const OnChipJob job{
      .goal = Goal::determinant,
      .form = task.assume == Assume::general ? Form::general : Form::positive_definite,
      .a = task.a,
      .result = task.value,
      .log_abs = task.log_abs,
      .status = task.status};
  if (try_on_chip(queue, job)) return;
  in_slabs(queue, task, kDetTemporaries * matrix_bytes(task.a), run_blocked);
}

void blocked_cofactors(Queue& queue, const CofactorTask& task) {
  const Temporary scaled = copy_to_compute_in(queue, task.a);
  const Temporary shifts = equilibrated_shifts(queue, scaled);
  const OwnedFactors lu = factor_lu(queue, scaled);
  finish_cofactors(queue, scaled, shifts, lu, inverse_of(queue, lu), task);
}

void run_cofactors(Queue& queue, const CofactorTask& task) {
  if (try_cofactors(queue, task)) return;
  in_slabs(queue, task, kCofactorTemporaries * matrix_bytes(task.a), blocked_cofactors);
}

}  // namespace

void add_det(CudaBackend& table) {
  table.add<DetTask>(run);
  table.add<CofactorTask>(run_cofactors);
}

}  // namespace lanewise::gpu
