#include "backends/reference/lost_pivots.h"

namespace lanewise::reference {

void add_cholesky(KernelTable& table) {
  add_kernel<CholeskyTask>(table, []<class T>(T, const CholeskyTask& task, Index position) {
    Dense<T> a(task.a, position);
    const std::int32_t info = task.zeroes_lost_pivot ? factor_to_solve(a) : factor_cholesky(a);
    finish(std::move(a), task.l, position, task.status, info);
  });
}

}  // namespace lanewise::reference
