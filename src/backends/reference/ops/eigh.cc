#include "backends/reference/eigen.h"

namespace lanewise::reference {

void add_eigh(KernelTable& table) {
  add_kernel<EighTask>(table, []<class T>(T, const EighTask& task, Index position) {
    const Index n = task.a.rows();
    Dense<RealOf<T>> w(n, 1);
    Dense<T> v(n, n);
    const std::int32_t info = solve_hermitian(Dense<T>(task.a, position), w, v);
    finish(std::move(w), task.w, position, task.status, info);
    finish(std::move(v), task.v, position, task.status, info);
  });
}

}  // namespace lanewise::reference
