#include "backends/reference/reference.h"

namespace lanewise::reference {
namespace {

/// The largest column sum, or NaN if any is.
template <class T>
RealOf<T> norm1(const Dense<T>& a) {
  RealOf<T> largest = 0;
  for (Index j = 0; j < a.cols() && !std::isnan(largest); ++j) {
    RealOf<T> sum = 0;
    for (Index i = 0; i < a.rows(); ++i) sum += std::abs(a(i, j));
    if (!(sum <= largest)) largest = sum;
  }
  return largest;
}

template <class T>
RealOf<T> exact_rcond(Dense<T> a) {
  int exponent = std::numeric_limits<int>::min();
  a.for_each([&](Index, Index, T value) {
    if (value != T{0}) exponent = std::max(exponent, exponent_of(value));
  });
  a.for_each([&](Index, Index, T& value) { value = scale(value, -Index{exponent}); });
  const RealOf<T> norm = norm1(a);
  if (!std::isfinite(norm)) return not_a_number<RealOf<T>>();
  Pivots pivots(a.rows(), 1);
  if (factor_lu(a, pivots, true) != 0) return 0;
  auto inverse = Dense<T>::identity(a.rows());
  solve_lu(a, pivots, false, inverse);
  const RealOf<T> inverse_norm = norm1(inverse);
  return std::isfinite(inverse_norm) ? 1 / norm / inverse_norm : 0;
}

}  // namespace

void add_rcond(KernelTable& table) {
  add_kernel<RcondTask>(table, []<class T>(T, const RcondTask& task, Index position) {
    one_by_one(exact_rcond(Dense<T>(task.a, position))).store(task.rcond, position);
  });
}

}  // namespace lanewise::reference
