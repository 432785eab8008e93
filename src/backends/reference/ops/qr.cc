#include "backends/reference/orthogonal.h"
#include "lanewise/orthogonal_tasks.h"

namespace lanewise::reference {

void add_qr(KernelTable& table) {
  add_kernel<QrTask>(table, []<class T>(T, const QrTask& task, Index position) {
    Dense<Wide<T>> a(Dense<T>(task.a, position));
    const bool is_finite = exponent_of(a, 0, a.cols()).has_value();
    std::vector<int> exponents(a.cols());
    for (Index j = 0; j < a.cols(); ++j) exponents[j] = normalise(a, j, j + 1).value_or(0);
    Dense<Wide<T>> q = product_of(triangularise(a), a.rows(), task.q ? task.q.cols() : 0);

    const auto sign = [&](Index k) { return k < a.cols() && std::real(a(k, k)) < 0 ? -1.0 : 1.0; };
    Dense<Wide<T>> r = a.resized(task.r.rows(), a.cols());
    q.for_each([&](Index, Index j, Wide<T>& value) { value = sign(j) * value + 0.0; });
    r.for_each([&](Index i, Index j, Wide<T>& value) {
      value = scale(sign(i) * value, exponents[j]) + 0.0;
    });
    if (task.q) finish(Dense<T>(q), task.q, position, {}, is_finite ? 0 : 1);
    finish(Dense<T>(r), task.r, position, {}, is_finite ? 0 : 1);
  });
}

}  // namespace lanewise::reference
