// Plane rotations, on matrices that have been through scaling.h.
#pragma once

#include "small/scaling.h"

LANEWISE_BEGIN_SMALL

/// The size to scale a matrix to, if it is only to be rotated. Sums of squares stay finite.
template <class Real>
inline constexpr Real kRotatedSize = 0x1p52;

template <class T>
struct Rotation {
  Vec<T> c;
  Pack<T> s;

  /// (x, y) becomes (c x + s y, c y - conj(s) x).
  LANEWISE_INLINE void apply(Pack<T>& x, Pack<T>& y) const {
    const Pack<T> old_x = x;
    const Pack<T> old_y = y;
    x = add_product(scale(old_x, c), s, old_y);
    y = sub_conj_product(scale(old_y, c), s, old_x);
  }
};

/// Whether an entry of this squared modulus is negligible in a Hermitian matrix: beside the two
/// diagonal entries that it joins, so that small blocks keep their digits. NaN never is.
template <class Real>
LANEWISE_INLINE Mask<Real> is_negligible(Vec<Real> square, Vec<Real> first, Vec<Real> second) {
  constexpr Real kEps = std::numeric_limits<Real>::epsilon();
  return hn::Lt(square, hn::MulAdd(hn::Abs(hn::Mul(first, second)), reals<Real>(kEps * kEps),
                                   reals<Real>(2 * kNegligibleSquare<Real>)));
}

/// Jacobi's rotation: the least turn of the columns, and likewise of the rows, that makes the
/// Hermitian [first, conj(b); b, second] diagonal. It moves `first` and `second` to the
/// eigenvalues. In `idle` lanes it changes nothing. kDivide costs time, and makes simple
/// eigenvalues exact.
template <bool kDivide, class T>
LANEWISE_INLINE Rotation<T> diagonalise_pair(Vec<T>& first, Pack<T> b, Vec<T>& second,
                                             Mask<T> idle) {
  const Vec<T> square = real_product(b, b);
  const Vec<T> half_gap = hn::Mul(hn::Sub(first, second), reals<T>(0.5));
  const Vec<T> radius = hn::Sqrt(hn::MulAdd(half_gap, half_gap, square));
  // The first eigenvector is along (run, b), and its eigenvalue is second + run.
  const Vec<T> run = hn::Add(half_gap, hn::CopySign(radius, half_gap));
  const Vec<T> to_unit = hn::CopySign(inverse_root<RealOf<T>>(hn::MulAdd(run, run, square)), run);
  // The eigenvalues move by |b|² / run. As run² + |b|² = 2 radius |run|, to_unit can divide.
  const Vec<T> twice_radius = hn::CopySign(hn::Add(radius, radius), run);
  const Vec<T> move = kDivide ? hn::Div(square, run)
                              : hn::Mul(hn::Mul(square, to_unit), hn::Mul(twice_radius, to_unit));
  first = hn::IfThenElse(idle, first, hn::Add(first, move));
  second = hn::IfThenElse(idle, second, hn::Sub(second, move));
  return {hn::IfThenElse(idle, reals<T>(1), hn::Mul(run, to_unit)),
          select(idle, splat(T{0}), scale(b, to_unit))};
}

LANEWISE_END_SMALL
