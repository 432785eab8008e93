#include "backends/cuda/backend.h"

namespace lanewise::gpu {

void add_lu(CudaBackend& table) {
  table.add<LuTask>([](Queue& queue, const LuTask& task) {
    const OnChipJob job{.goal = Goal::factors,
                        .a = task.a,
                        .pivots = task.pivots,
                        .result = task.lu,
                        .pivot = task.pivot,
                        .zeroes_lost_pivot = task.zeroes_lost_pivot,
                        .status = task.status};
    if (try_on_chip(queue, job)) return;
    in_slabs(queue, task, matrix_bytes(task.a), [&](const LuTask& part) {
      const Factors lu = factor_lu(queue, part.a, part.pivot, part.lu);
      copy(queue, {.from = lu.pivots, .to = part.pivots});
      if (part.zeroes_lost_pivot) mark_lost_pivots(queue, part.lu, Form::general);
      const View& factors = part.zeroes_lost_pivot ? part.lu : lu.matrix;
      judge(queue, {.a = factors, .x = part.lu, .status = part.status}, !part.pivot);
    });
  });
}

}  // namespace lanewise::gpu
