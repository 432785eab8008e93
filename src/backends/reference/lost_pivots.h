// The factors of a solver, with the measurement that backends/lost_pivots.h describes.
#pragma once

#include "backends/lost_pivots.h"
#include "backends/reference/reference.h"
#include "backends/reference/sum.h"

namespace lanewise::reference {

/// The largest product of an entry above pivot k and the multipliers that took it to the pivot.
template <class T>
RealOf<T> largest_term(const Dense<T>& lu, Index k) {
  poll();
  std::vector<RealOf<T>> terms(k + 1);
  for (Index i = 0; i <= k; ++i) {
    if (i < k) terms[i] = abs1(lu(i, k));
    for (Index j = 0; j < i; ++j) terms[i] = std::max(terms[i], abs1(lu(i, j)) * terms[j]);
  }
  return terms[k];
}

template <class T>
bool is_lost(const Dense<T>& a, const Dense<T>& lu, const Pivots& pivots, Index k) {
  using Real = RealOf<T>;
  const Index n = a.rows();
  const Real terms = largest_term(lu, k);
  if (!(abs1(lu(k, k)) / terms < suspect_pivot<Real>(n))) return false;

  const T pivot = scale(lu(k, k), -exponent_of(terms));
  Dense<T> x(n, 1), y(n, 1);
  x(k, 0) = pivot;
  substitute(lu, Triangle::upper, false, x);
  y.for_each([&](Index i, Index, T& value) {
    Sum<T> sum;
    for (Index j = 0; j < n; ++j) sum.add_product(a(i, j), x(j, 0));
    value = sum.value();
  });
  permute(pivots, false, y);
  substitute(lu, Triangle::lower, true, y);
  const T exact = y(k, 0);
  const Real error = abs1(exact - pivot);
  Real own_term = 0;
  for (Index j = 0; j < k; ++j) own_term = std::max(own_term, abs1(lu(k, j)) * abs1(lu(j, k)));
  const bool is_rounding = abs1(lu(k, k)) <= std::numeric_limits<Real>::epsilon() * own_term;
  return abs1(exact) < kVanishedPivot * abs1(pivot) ||
         (is_rounding && error > kWrongPivot * abs1(pivot) && std::isfinite(error));
}

template <class T>
std::int32_t first_lost_pivot(const Dense<T>& a, const Dense<T>& lu, const Pivots& pivots) {
  for (Index k = 1; k < a.rows(); ++k) {
    if (is_lost(a, lu, pivots, k)) return static_cast<std::int32_t>(k + 1);
  }
  return 0;
}

/// `factor_cholesky`, which also fails at the first lost pivot of the LU that l amounts to.
template <class T>
std::int32_t factor_to_solve(Dense<T>& l) {
  Dense<T> a = l, lu = l;
  a.for_each([&](Index i, Index j, T& value) {
    value = i > j ? l(i, j) : i < j ? conjugate(l(j, i)) : std::real(l(i, i));
  });
  if (const std::int32_t info = factor_cholesky(l); info != 0) return info;
  lu.for_each([&](Index i, Index j, T& value) {
    value = i > j ? l(i, j) / l(j, j) : l(i, i) * conjugate(l(j, i));
  });
  return first_lost_pivot(a, lu, Pivots(0, 1));
}

/// `factor_lu` of a square matrix, with the first lost pivot stored as zero.
template <class T>
std::int32_t factor_to_solve(Dense<T>& lu, Pivots& pivots) {
  const Dense<T> a = lu;
  if (const std::int32_t info = factor_lu(lu, pivots, true); info != 0) return info;
  const std::int32_t info = first_lost_pivot(a, lu, pivots);
  if (info != 0) lu(info - 1, info - 1) = 0;
  return info;
}

}  // namespace lanewise::reference
