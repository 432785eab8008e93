#include "backends/reference/eigen.h"

namespace lanewise::reference {

void add_eigvalsh(KernelTable& table) {
  add_kernel<EigvalshTask>(table, []<class T>(T, const EigvalshTask& task, Index position) {
    const Index n = task.a.rows();
    Dense<RealOf<T>> w(n, 1);
    Dense<T> no_vectors(n, 0);
    const std::int32_t info = solve_hermitian(Dense<T>(task.a, position), w, no_vectors);
    finish(std::move(w), task.w, position, task.status, info);
  });
}

}  // namespace lanewise::reference
