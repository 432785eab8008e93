#include "backends/reference/algorithms.h"

namespace lanewise::reference {

void add_cholesky(KernelTable& table) {
  add_kernel<CholeskyTask>(table, []<class T>(T, const CholeskyTask& task, Index position) {
    Dense<T> a(task.a, position);
    const std::int32_t info = factor_cholesky(a);
    finish(std::move(a), task.l, position, task.status, info);
  });
}

}  // namespace lanewise::reference
