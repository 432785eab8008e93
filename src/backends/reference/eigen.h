// The Hermitian eigenproblem: Householder's reduction to a real tridiagonal matrix t, then the QR
// iteration. Every step keeps a = qᴴ t q, so the rows of q end as the conjugated eigenvectors.
#pragma once

#include <numeric>

#include "backends/reference/orthogonal.h"

namespace lanewise::reference {

struct Tridiagonal {
  std::vector<double> d, e;  ///< e[k] links rows k and k + 1
};

template <class T>
Tridiagonal tridiagonalise(Dense<T> a, Dense<T>& q) {
  const Index n = a.rows();
  Tridiagonal t{std::vector<double>(n), std::vector<double>(n)};
  for (Index k = 0; k < n; ++k) {
    t.d[k] = std::real(a(k, k));
    if (k == n - 1) break;
    const Reflector<T> h(a.column(k), k + 1);
    t.e[k] = h.beta;
    h.reflect_rows(a, k + 1);
    h.reflect_columns(a);
    h.reflect_rows(q, 0);
  }
  return t;
}

/// One implicit QR step with Wilkinson's shift, on rows `first` to `last`.
template <class T>
void qr_step(Tridiagonal& t, Index first, Index last, Dense<T>& q) {
  auto& [d, e] = t;
  const double half = (d[last - 1] - d[last]) / 2;
  const double link = e[last - 1];
  const double shift = d[last] - link * link / (half + std::copysign(std::hypot(half, link), half));
  double x = d[first] - shift;
  double bulge = e[first];
  for (Index k = first; k < last; ++k) {
    const Rotation rotation(x, bulge);
    const auto [r, c, s] = rotation;
    if (k > first) e[k - 1] = r;
    const double moved = s * (d[k + 1] - d[k]) + 2 * c * e[k];
    d[k] += s * moved;
    d[k + 1] -= s * moved;
    x = e[k] = c * moved - e[k];
    bulge = s * e[k + 1];
    e[k + 1] *= c;
    rotation.apply(q, k);
  }
}

/// As EighTask describes, in double precision. With no columns in `v`, computes the values alone.
/// Returns `info`.
template <class T>
std::int32_t solve_hermitian(const Dense<T>& given, Dense<RealOf<T>>& w, Dense<T>& v) {
  const Index n = given.rows();
  Dense<Wide<T>> a(n, n);
  double largest = 0;
  bool is_finite = true;
  bool is_diagonal = true;
  a.for_each([&](Index i, Index j, Wide<T>& value) {
    value = i > j ? given(i, j) : i < j ? conjugate(given(j, i)) : std::real(given(i, i));
    largest = std::max({largest, std::abs(std::real(value)), std::abs(std::imag(value))});
    is_finite = is_finite && std::isfinite(std::real(value)) && std::isfinite(std::imag(value));
    is_diagonal = is_diagonal && (i == j || value == Wide<T>{0});
  });
  if (!is_finite) return 1;
  const int exponent = is_diagonal ? 0 : exponent_of(largest);  // scaling could lose a tiny entry
  a.for_each([&](Index, Index, Wide<T>& value) { value = scale(value, -exponent); });

  Dense<Wide<T>> q = v.cols() > 0 ? Dense<Wide<T>>::identity(n) : Dense<Wide<T>>(n, 0);
  Tridiagonal t = tridiagonalise(std::move(a), q);
  const auto step = [&](Index first, Index last) { qr_step(t, first, last, q); };
  if (!iterate_until_split(t.d, t.e, step)) return 1;

  std::vector<Index> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index i, Index j) { return t.d[i] < t.d[j]; });
  for (Index j = 0; j < n; ++j) w(j, 0) = static_cast<RealOf<T>>(scale(t.d[order[j]], exponent));
  for (Index j = 0; j < v.cols(); ++j) set_signed_column(q, order[j], j, v);
  return 0;
}

}  // namespace lanewise::reference
