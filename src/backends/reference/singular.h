// The SVD: Golub and Kahan's reduction to a real bidiagonal matrix b, then their QR iteration.
#pragma once

#include "backends/reference/orthogonal.h"

namespace lanewise::reference {

/// a = uhᴴ b vh, where d is the diagonal of b and e lies above it.
template <class T>
struct Bidiagonal {
  std::vector<double> d, e;
  Dense<T> uh, vh;
};

/// For a matrix of entries near 1 with no fewer rows than columns, and so many left vectors.
template <class T>
Bidiagonal<T> bidiagonalise(Dense<T> a, Index left_vectors) {
  const Index n = a.cols();
  std::vector<double> d(n), e(n);
  std::vector<Reflector<T>> left, right;
  for (Index k = 0; k < n; ++k) {
    left.emplace_back(a.column(k), k).reflect_rows(a, k + 1);
    d[k] = left.back().beta;
    if (k == n - 1) break;
    std::vector<T> row(n);
    for (Index j = k + 1; j < n; ++j) row[j] = conjugate(a(k, j));
    right.emplace_back(row, k + 1).reflect_columns(a);
    e[k] = right.back().beta;
  }
  if (left_vectors == 0) return {d, e, Dense<T>(n, 0), Dense<T>(n, 0)};
  return {d, e, product_of(left, a.rows(), left_vectors).transposed(true),
          product_of(right, n, n).transposed(true)};
}

/// One implicit QR step on rows `first` to `last`. The shift is Wilkinson's, or zero if that will
/// drive out a tiny diagonal entry, which would swallow any other.
template <class T>
void qr_step(Bidiagonal<T>& b, Index first, Index last) {
  auto& [d, e, uh, vh] = b;
  const double corner = d[last];
  const double link = corner * e[last - 1];
  const double half_gap =
      ((d[last - 1] - corner) * (d[last - 1] + corner) + e[last - 1] * e[last - 1]) / 2;
  // corner² less the shift, which keeps the digits that tell a cluster's values apart.
  const double offset =
      link * (link / (half_gap + std::copysign(std::hypot(half_gap, link), half_gap)));
  const bool is_shifted = std::all_of(
      &d[first], &d[last] + 1, [&](double x) { return std::abs(x) > 1e-8 * std::abs(corner); });

  double f =
      is_shifted ? ((d[first] - corner) * (d[first] + corner) + offset) / d[first] : d[first];
  double bulge = e[first];
  for (Index k = first; k < last; ++k) {
    const Rotation of_columns(f, bulge);
    if (k > first) e[k - 1] = of_columns.r;
    of_columns.apply(d[k], e[k]);
    of_columns.apply(bulge = 0, d[k + 1]);
    of_columns.apply(vh, k);
    const Rotation of_rows(d[k], bulge);
    d[k] = of_rows.r;
    of_rows.apply(e[k], d[k + 1]);
    of_rows.apply(bulge = 0, e[k + 1]);
    of_rows.apply(uh, k);
    f = e[k];
  }
}

/// Leaves the singular values in d, descending. False if there is no convergence.
template <class T>
bool diagonalise(Bidiagonal<T>& b) {
  auto& [d, e, uh, vh] = b;
  const Index n = std::ssize(d);
  if (!iterate_until_split(d, e, [&b](Index first, Index last) { qr_step(b, first, last); }))
    return false;
  for (Index k = 0; k < n; ++k) {
    for (Index j = 0; d[k] < 0 && j < uh.cols(); ++j) uh(k, j) = -uh(k, j);
    d[k] = std::abs(d[k]);
    for (Index i = k; i > 0 && d[i - 1] < d[i]; --i) {
      std::swap(d[i - 1], d[i]);
      uh.swap_rows(i - 1, i);
      vh.swap_rows(i - 1, i);
    }
  }
  return true;
}

/// For any shape of matrix with entries near 1, and so many vectors on its longer side.
template <class T>
std::optional<Bidiagonal<T>> singular_triplets(const Dense<T>& a, Index long_vectors) {
  const bool is_wide = a.rows() < a.cols();
  Bidiagonal<T> b = bidiagonalise(is_wide ? a.transposed(true) : a, long_vectors);
  if (!diagonalise(b)) return std::nullopt;
  if (is_wide) std::swap(b.uh, b.vh);
  return b;
}

}  // namespace lanewise::reference
