#include "backends/reference/reference.h"

namespace lanewise::reference {

void add_permute(KernelTable& table) {
  add_kernel<PermuteTask>(table, []<class T>(T, const PermuteTask& task, Index position) {
    Dense<T> x = task.from ? Dense<T>(task.from, position) : Dense<T>::identity(task.to.rows());
    const std::int32_t info = permute(Pivots(task.pivots, position), task.undo, x);
    finish(std::move(x), task.to, position, task.status, info);
  });
}

}  // namespace lanewise::reference
