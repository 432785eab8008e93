#include "backends/reference/reference.h"

namespace lanewise::reference {

void add_matmul(KernelTable& table) {
  add_kernel<MatmulTask>(table, []<class T>(T, const MatmulTask& task, Index position) {
    constexpr Index kBlock = 64;  // bounds the rounding error of long sums
    const Dense<T> a(task.a, position);
    const Dense<T> b(task.b, position);
    Dense<T> c = task.add ? Dense<T>(task.add, position) : Dense<T>(a.rows(), b.cols());
    c.for_each([&](Index i, Index j, T& value) {
      T total = 0;
      for (Index first = 0; first < a.cols(); first += kBlock) {
        T sum = 0;
        for (Index k = first; k < std::min(first + kBlock, a.cols()); ++k) sum += a(i, k) * b(k, j);
        total += sum;
      }
      if constexpr (kIsComplex<T>) {
        if (task.alpha.imag() != 0) {
          value += T(task.alpha) * total;
          return;
        }
      }
      value += static_cast<RealOf<T>>(task.alpha.real()) * total;
    });
    c.store(task.c, position);
  });
}

}  // namespace lanewise::reference
