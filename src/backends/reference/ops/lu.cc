#include "backends/reference/lost_pivots.h"

namespace lanewise::reference {

void add_lu(KernelTable& table) {
  add_kernel<LuTask>(table, []<class T>(T, const LuTask& task, Index position) {
    Dense<T> a(task.a, position);
    Pivots pivots(task.pivots.rows(), 1);
    const std::int32_t info =
        task.zeroes_lost_pivot ? factor_to_solve(a, pivots) : factor_lu(a, pivots, task.pivot);
    pivots.store(task.pivots, position);
    finish(std::move(a), task.lu, position, task.status, info, !task.pivot);
  });
}

}  // namespace lanewise::reference
