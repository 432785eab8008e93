#include "backends/cuda/backend.h"

namespace lanewise::gpu {

void add_rcond(CudaBackend& table) {
  table.add<RcondTask>([](Queue& queue, const RcondTask& task) {
    if (try_on_chip(queue, {.goal = Goal::rcond, .a = task.a, .result = task.rcond})) return;
    constexpr Index kTemporaries = 3;  // a scaled copy, its factors and its inverse
    in_slabs(queue, task, kTemporaries * matrix_bytes(task.a), [&](const RcondTask& part) {
      const Temporary scaled = copy_to_compute_in(queue, part.a);
      const Temporary norm = normalise(queue, scaled);
      const Factors lu = factor_lu(queue, scaled);
      finish_rcond(queue, norm, lu.matrix, inverse_of(queue, lu), part.rcond);
    });
  });
}

}  // namespace lanewise::gpu
