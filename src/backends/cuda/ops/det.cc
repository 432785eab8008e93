#include "backends/cuda/backend.h"
#include "backends/cuda/geometry.h"

namespace lanewise::gpu {

void add_det(CudaBackend& table) {
  table.add<DetTask>([](Queue& queue, const DetTask& task) {
    const bool general = task.assume == Assume::general;
    const OnChipJob job{.goal = Goal::determinant,
                        .form = general ? Form::general : Form::positive_definite,
                        .a = task.a,
                        .result = task.value,
                        .log_abs = task.log_abs,
                        .status = task.status};
    if (try_on_chip(queue, job)) return;
    constexpr Index kTemporaries = 2;  // a scaled copy and its factors
    in_slabs(queue, task, kTemporaries * matrix_bytes(task.a), [&](const DetTask& part) {
      if (!general) return finish_determinant(queue, factor_cholesky(queue, part.a), {}, part);
      const Temporary scaled = copy_to_compute_in(queue, part.a);
      const Temporary shifts = equilibrate(queue, scaled);
      finish_determinant(queue, factor_lu(queue, scaled), shifts, part);
    });
  });
  table.add<CofactorTask>([](Queue& queue, const CofactorTask& task) {
    if (try_cofactors(queue, task)) return;
    constexpr Index kTemporaries = 3;  // a scaled copy, its factors and its inverse
    in_slabs(queue, task, kTemporaries * matrix_bytes(task.a), [&](const CofactorTask& part) {
      const Temporary scaled = copy_to_compute_in(queue, part.a);
      const Temporary shifts = equilibrate(queue, scaled);
      const Factors lu = factor_lu(queue, scaled);
      finish_cofactors(queue, scaled, shifts, lu, inverse_of(queue, lu), part);
    });
  });
}

}  // namespace lanewise::gpu
