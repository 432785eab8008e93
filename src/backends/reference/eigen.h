// The Hermitian eigenproblem: Householder's reduction to a real tridiagonal matrix t, then the QR
// iteration. Every step keeps a = qᴴ t q, so the rows of q end as the conjugated eigenvectors.
#pragma once

#include <numeric>

#include "backends/reference/algorithms.h"

namespace lanewise::reference {

/// Beside entries of order 1, this is far below rounding, and its cube does not underflow.
inline constexpr double kNegligible = 1e-100;

/// x = (I - tau u uᴴ) x in the columns from `left` on, where u is zero before entry `top`.
template <class T>
void reflect_rows(const std::vector<T>& u, T tau, Index top, Index left, Dense<T>& x) {
  std::vector<T> sums(x.cols());
  for (Index i = top; i < x.rows(); ++i) {
    for (Index j = left; j < x.cols(); ++j) sums[j] += conjugate(u[i]) * x(i, j);
  }
  for (Index i = top; i < x.rows(); ++i) {
    const T factor = tau * u[i];
    for (Index j = left; j < x.cols(); ++j) x(i, j) -= factor * sums[j];
  }
}

/// x = x (I - tau u uᴴ)ᴴ in the rows from `top` on, for the same u.
template <class T>
void reflect_columns(const std::vector<T>& u, T tau, Index top, Dense<T>& x) {
  for (Index i = top; i < x.rows(); ++i) {
    T sum = 0;
    for (Index j = top; j < x.cols(); ++j) sum += x(i, j) * u[j];
    sum *= conjugate(tau);
    for (Index j = top; j < x.cols(); ++j) x(i, j) -= sum * conjugate(u[j]);
  }
}

struct Tridiagonal {
  std::vector<double> d, e;  ///< e[k] links rows k and k + 1
};

template <class T>
Tridiagonal tridiagonalise(Dense<T> a, Dense<T>& q) {
  const Index n = a.rows();
  Tridiagonal t{std::vector<double>(n), std::vector<double>(n)};
  for (Index k = 0; k < n; ++k) {
    t.d[k] = std::real(a(k, k));
    double squares = 0;
    for (Index i = k + 1; i < n; ++i) squares += std::norm(a(i, k));
    if (std::sqrt(squares) <= kNegligible) continue;
    t.e[k] = -std::copysign(std::sqrt(squares), std::real(a(k + 1, k)));
    const T head = a(k + 1, k) - t.e[k];
    std::vector<T> u(n);
    u[k + 1] = 1;
    for (Index i = k + 2; i < n; ++i) u[i] = a(i, k) / head;
    const T tau = -conjugate(head) / t.e[k];
    reflect_rows(u, tau, k + 1, k + 1, a);
    reflect_columns(u, tau, k + 1, a);
    reflect_rows(u, tau, k + 1, 0, q);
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
    const double r = std::hypot(x, bulge);
    const double c = r == 0 ? 1 : x / r;
    const double s = r == 0 ? 0 : bulge / r;
    if (k > first) e[k - 1] = r;
    const double moved = s * (d[k + 1] - d[k]) + 2 * c * e[k];
    d[k] += s * moved;
    d[k + 1] -= s * moved;
    x = e[k] = c * moved - e[k];
    bulge = s * e[k + 1];
    e[k + 1] *= c;
    for (Index j = 0; j < q.cols(); ++j) {
      const T upper = q(k, j);
      q(k, j) = c * upper + s * q(k + 1, j);
      q(k + 1, j) = c * q(k + 1, j) - s * upper;
    }
  }
}

/// False if there is no convergence.
template <class T>
bool diagonalise(Tridiagonal& t, Dense<T>& q) {
  constexpr double kRoundoff = std::numeric_limits<double>::epsilon() / 2;
  const auto splits_after = [&](Index k) {
    const double beside = std::abs(t.d[k]) + std::abs(t.d[k + 1]);
    if (std::abs(t.e[k]) <= std::max(kRoundoff * beside, kNegligible)) t.e[k] = 0;
    return t.e[k] == 0;
  };
  Index steps_left = 30 * q.rows();
  for (Index last = q.rows() - 1; last > 0; --last) {
    while (!splits_after(last - 1)) {
      if (steps_left-- == 0) return false;
      Index first = last - 1;
      while (first > 0 && !splits_after(first - 1)) --first;
      qr_step(t, first, last, q);
    }
  }
  return true;
}

/// Sets a column of v to the conjugate of a row of q, turned as EighTask's sign rule asks.
template <class Wide, class T>
void set_eigenvector(const Dense<Wide>& q, Index row, Index column, Dense<T>& v) {
  constexpr RealOf<T> kEps = std::numeric_limits<RealOf<T>>::epsilon();
  double largest = 0;
  for (Index i = 0; i < v.rows(); ++i) largest = std::max(largest, std::abs(q(row, i)));
  Index lead = 0;
  while (std::abs(q(row, lead)) < largest * (1 - 8 * kEps)) ++lead;
  const Wide turn = q(row, lead) / std::abs(q(row, lead));
  auto size = static_cast<RealOf<T>>(std::abs(q(row, lead)));
  for (Index i = 0; i < v.rows(); ++i) {
    v(i, column) = static_cast<T>(conjugate(q(row, i)) * turn + Wide{0});  // leaves no -0
    // The lead must win however a complex modulus is rounded.
    if (i != lead)
      size = std::max(size, std::abs(v(i, column)) * (kIsComplex<T> ? 1 + 3 * kEps : 1));
  }
  v(lead, column) = size;
}

/// As EighTask describes, in double precision. With no columns in `v`, computes the values alone.
/// Returns `info`.
template <class T>
std::int32_t solve_hermitian(const Dense<T>& given, Dense<RealOf<T>>& w, Dense<T>& v) {
  using Wide = std::conditional_t<kIsComplex<T>, std::complex<double>, double>;
  const Index n = given.rows();
  Dense<Wide> a(n, n);
  double largest = 0;
  bool is_finite = true;
  bool is_diagonal = true;
  a.for_each([&](Index i, Index j, Wide& value) {
    value = i > j ? given(i, j) : i < j ? conjugate(given(j, i)) : std::real(given(i, i));
    largest = std::max({largest, std::abs(std::real(value)), std::abs(std::imag(value))});
    is_finite = is_finite && std::isfinite(std::real(value)) && std::isfinite(std::imag(value));
    is_diagonal = is_diagonal && (i == j || value == Wide{0});
  });
  if (!is_finite) return 1;
  const int exponent = is_diagonal ? 0 : exponent_of(largest);  // scaling could lose a tiny entry
  a.for_each([&](Index, Index, Wide& value) { value = scale(value, -exponent); });

  Dense<Wide> q = v.cols() > 0 ? Dense<Wide>::identity(n) : Dense<Wide>(n, 0);
  Tridiagonal t = tridiagonalise(std::move(a), q);
  if (!diagonalise(t, q)) return 1;

  std::vector<Index> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index i, Index j) { return t.d[i] < t.d[j]; });
  for (Index j = 0; j < n; ++j) w(j, 0) = static_cast<RealOf<T>>(scale(t.d[order[j]], exponent));
  for (Index j = 0; j < v.cols(); ++j) set_eigenvector(q, order[j], j, v);
  return 0;
}

}  // namespace lanewise::reference
