// Which pivots of a QR or an LU are rounding alone.
#pragma once

#include <algorithm>
#include <limits>

#include "backends/number.h"

namespace lanewise {

/// A pivot is rounding if the columns that cancelled to leave it are this many times larger.
template <class Real>
inline constexpr Real kMostCancellation = 1 / (16 * std::numeric_limits<Real>::epsilon());

/// How many pivots are tested. An LU divides nothing by one in its last row.
constexpr Index tested_pivots(Index rows, Index cols, bool is_qr) {
  return std::min(rows - (is_qr ? 0 : 1), cols);
}

/// The sum of the moduli of the terms that formed pivot j. It is far below the size of the column
/// if the rows are graded.
LANEWISE_ON_ANY_DEVICE double terms_of_pivot(const auto& factor, const auto& q, Index j) {
  const auto above = [&](Index i) { return Number(factor(i, j)).abs1(); };
  double total = above(j);
  for (Index l = 0; !q && l < j; ++l) {
    double entry = above(l);  // with its own terms, since it may be rounding too
    for (Index i = 0; i < l; ++i) entry += Number(factor(l, i)).abs1() * above(i);
    total += Number(factor(j, l)).abs1() * entry;
  }
  for (Index l = 0; q && l < q.rows; ++l) {
    double entry = l < j ? above(l) : 0;  // which reflector l put there
    for (Index i = 0; i <= j; ++i) entry += Number(q(l, i)).abs1() * above(i);
    total += Number(q(l, j)).abs1() * entry;
  }
  return total;
}

/// The first pivot that is rounding, or -1. As in LINPACK's condition estimate, this
/// solves rᵀ y = ±(the size of each column), with the signs that make y grow.
template <class Real>
LANEWISE_ON_ANY_DEVICE Index first_dependent(const auto& factor, const auto& q, const auto& y) {
  LANEWISE_UNROLL_IN_THREAD
  for (Index j = 0; j < y.rows; ++j) {
    const Number pivot = factor(j, j);
    if (pivot.abs1() == 0) return j;
    double size = pivot.abs1();
    for (Index i = 0; i < j; ++i) size = std::max(size, Number(factor(i, j)).abs1());
    const double unit = std::max(size, std::numeric_limits<double>::min());
    Number sum;
    for (Index i = 0; i < j; ++i) sum = sum + Number(factor(i, j)) * (-1 / unit) * Number(y(i, 0));
    const Number phase = pivot / pivot.abs1();
    const Number turned = (sum + std::copysign(1.0, sum.re)) * phase.conjugated() / phase.squared();
    if (turned.abs1() * size >= kMostCancellation<Real> * pivot.abs1()) {
      size = std::min(size, terms_of_pivot(factor, q, j));
    }
    const Number next = turned * (size / pivot.abs1());
    if (next.abs1() >= kMostCancellation<Real>) return j;
    y.set(j, 0, next);
  }
  return -1;
}

/// A DependenceTask on one matrix.
template <class Real>
LANEWISE_ON_ANY_DEVICE void flush_dependent(const auto& factor, const auto& q, const auto& work) {
  const Index first = first_dependent<Real>(factor, q, work);
  for (Index j = 0; j < work.rows; ++j) {  // a GPU's registers cannot be indexed
    factor.set(j, j, j == first ? Number() : Number(factor(j, j)));
  }
}

}  // namespace lanewise
