// The SVD of a square of order up to 4, by one-sided Jacobi. The columns of b = a v are turned
// until they are orthogonal. Then u comes from their QR, and so is orthogonal at any rank.
#pragma once

#include "small/jacobi.h"
#include "small/reflectors.h"

LANEWISE_BEGIN_SMALL

/// The size to scale a matrix to. Fourth powers stay finite as the columns grow.
template <class Real>
inline constexpr Real kOrthogonalisedSize = sizeof(Real) == 4 ? 0x1p22 : 0x1p236;

template <class T, class Size>
LANEWISE_INLINE Vec<T> column_squares(Tile<T> b, Size n, int j) {
  Vec<T> sum = real_product(b(0, j), b(0, j));
  for (int i = 1; i < n; ++i) sum = add_real_product(sum, b(i, j), b(i, j));
  return sum;
}

template <class T, class Size>
LANEWISE_INLINE Pack<T> column_product(Tile<T> b, Size n, int q, int p) {
  Pack<T> sum = mul(conj(b(0, q)), b(0, p));
  for (int i = 1; i < n; ++i) sum = add_conj_product(sum, b(i, q), b(i, p));
  return sum;
}

/// To within rounding; or else the shorter's part along the longer is far below the longer's
/// rounding, which ends the turning of a column that should be zero.
template <class T>
LANEWISE_INLINE Mask<T> are_orthogonal(Vec<T> first, Pack<T> product, Vec<T> second) {
  using Real = RealOf<T>;
  constexpr Real kEps = std::numeric_limits<Real>::epsilon();
  const Vec<T> larger = hn::Max(first, second);
  const Vec<T> tolerance = hn::MulAdd(hn::Min(first, second), reals<T>(4 * kEps * kEps),
                                      hn::Mul(larger, reals<T>(kEps * kEps / 256)));
  return hn::Lt(real_product(product, product),
                hn::MulAdd(larger, tolerance, reals<T>(kNegligibleSquare<Real>)));
}

/// Gentleman's rotation, which leaves out the cosine: half the products, and one root. Columns grow
/// instead, and the `weights` are the squared lengths of those of v.
template <class T>
struct FastRotation {
  Pack<T> to_p, to_q;

  /// The one that makes the columns p < q orthogonal, given [first, conj(product); product, second]
  /// of bᴴ b. `two` is 2, or 0 to leave them as they are.
  LANEWISE_INLINE static FastRotation of(Vec<T> first, Pack<T> product, Vec<T> second,
                                         const Pack<RealOf<T>>* weights, int p, int q, Vec<T> two) {
    // The 2 x 2 problem of `diagonalise_pair`, times both weights.
    const Vec<T> gap = hn::MulSub(first, weights[q].re, hn::Mul(second, weights[p].re));
    const Pack<T> up = scale(product, weights[p].re), down = scale(product, weights[q].re);
    const Vec<T> nonzero = hn::MulAdd(gap, gap, reals<T>(std::numeric_limits<RealOf<T>>::min()));
    const Vec<T> diameter = hn::Sqrt(hn::MulAdd(real_product(up, down), reals<T>(4), nonzero));
    const Vec<T> over_run =
        hn::Div(two, hn::Add(gap, hn::Or(diameter, hn::And(gap, reals<T>(-0.0)))));
    return {scale(up, over_run), scale(down, over_run)};
  }

  LANEWISE_INLINE void apply(Pack<T>& x, Pack<T>& y) const {
    const Pack<T> old_x = x;
    const Pack<T> old_y = y;
    x = add_product(old_x, to_p, old_y);
    y = sub_conj_product(old_y, to_q, old_x);
  }

  /// Both weights grow by 1 + tan².
  LANEWISE_INLINE void reweigh(Pack<RealOf<T>>* weights, int p, int q) const {
    const Vec<T> squared_tangent = real_product(to_p, to_q);
    weights[p] = add_scaled(weights[p], weights[p], squared_tangent);
    weights[q] = add_scaled(weights[q], weights[q], squared_tangent);
  }
};

template <class T, class Size>
LANEWISE_INLINE Mask<T> has_orthogonal_columns(Tile<T> b, Size n) {
  Mask<T> all = is_zero(splat(T{0}));
  repeat(n, [&](int q) LANEWISE_LAMBDA {
    for (int p = 0; p < q; ++p)
      all = hn::And(all, are_orthogonal(column_squares(b, n, p), column_product(b, n, q, p),
                                        column_squares(b, n, q)));
  });
  return all;
}

/// Sorts the negated values s, with the columns of b and v, and gives those their signs. With
/// `rotation`, v gets a determinant of 1.
template <class T, class Size>
LANEWISE_INLINE void order_singular_vectors(Tile<T> b, Tile<T> v, Size n, Pack<RealOf<T>>* s,
                                            bool fixes_signs, bool rotation) {
  const Pack<T> zero = splat(T{0});  // as an addend it leaves no -0, whose sign neighbours chose
  Vec<T> determinant = reals<T>(1);  // of a real v
  sort_few(s, n, [&](Mask<T> lanes, int j) LANEWISE_LAMBDA {
    determinant = negated_if<T>(lanes, determinant);
    repeat(n, [&](int i) LANEWISE_LAMBDA {
      swap_where(lanes, b(i, j), b(i, j + 1));
      swap_where(lanes, v(i, j), v(i, j + 1));
    });
  });
  repeat(n, [&](int j) LANEWISE_LAMBDA {
    Pack<T> turn = fixes_signs ? fix_sign<T>(v.from(0, j), n) : splat(T{1});
    determinant = hn::Mul(determinant, turn.re);
    if (j == n - 1 && rotation) {
      turn = scale(turn, determinant);
      repeat(n, [&](int i) LANEWISE_LAMBDA { v(i, j) = add_scaled(zero, v(i, j), determinant); });
    }
    repeat(n, [&](int i) LANEWISE_LAMBDA { b(i, j) = add_product(zero, b(i, j), turn); });
  });
}

/// u from the ordered b, which it overwrites. With `rotation`, u gets a determinant of 1, and the
/// last of `s` makes up for that.
template <class T, class Size>
LANEWISE_INLINE void find_left_vectors(Tile<T> b, Size n, Pack<RealOf<T>>* s, bool rotation,
                                       Tile<T> u) {
  const Pack<T> zero = splat(T{0});
  const Grid<T> columns = Grid<T>::of(b).transposed();
  Pack<T> tau[kBound<Size>];
  Pack<RealOf<T>> beta[kBound<Size>];
  reflect_panel(columns, n, n, n, tau, beta);
  reflect_each_back(columns, tau, n, n, Grid<T>::of(u).transposed(), n, true);
  Vec<T> determinant = reals<T>(1);  // of a real u
  repeat(n, [&](int j) LANEWISE_LAMBDA {
    Vec<T> sign = sign_of<T>(beta[j].re);
    determinant = negated_if<T>(hn::Not(is_zero(tau[j])), hn::Mul(determinant, sign));
    if (j == n - 1 && rotation) {
      sign = hn::Mul(sign, determinant);
      s[j] = scale(s[j], determinant);
    }
    repeat(n, [&](int i) LANEWISE_LAMBDA { u(i, j) = add_scaled(zero, u(i, j), sign); });
  });
}

LANEWISE_END_SMALL
