// Jacobi's cyclic sweeps, for orders up to 4, on matrices that have been through scaling.h. They
// leave a lane that has converged as it is, but for the signs of its zeros.
#pragma once

#include "small/reflectors.h"
#include "small/rotations.h"
#include "small/signs.h"
#include "small/sorting.h"

LANEWISE_BEGIN_SMALL

inline constexpr int kMostSweeps = 30;  // convergence is quadratic, and takes about 5

/// A sweep: calls visit(p, q) for each p < q < n.
template <class Visit>
LANEWISE_INLINE void for_each_plane(int n, Visit visit) {
  // At order 4 these come in pairs that share no row.
  constexpr int kPlanes[][2] = {{0, 1}, {2, 3}, {0, 2}, {1, 3}, {0, 3}, {1, 2}};
  repeat(Fixed<std::extent_v<decltype(kPlanes)>>(), [&](int plane) LANEWISE_LAMBDA {
    if (kPlanes[plane][1] < n) visit(kPlanes[plane][0], kPlanes[plane][1]);
  });
}

template <class T, class Size>
LANEWISE_INLINE void rotate_columns(Tile<T> x, Size n, int p, int q, const Rotation<T>& rotation) {
  repeat(n, [&](int i) LANEWISE_LAMBDA { rotation.apply(x(i, p), x(i, q)); });
}

// The Hermitian eigenproblem, on the lower triangle.

template <class T>
LANEWISE_INLINE Mask<T> is_negligible(Tile<T> a, int i, int j) {
  return is_negligible<RealOf<T>>(real_product(a(i, j), a(i, j)), a(j, j).re, a(i, i).re);
}

/// Removes a(q, p), and returns the rotation that did it, which the rest has yet to take.
template <bool kDivide, class T>
LANEWISE_INLINE Rotation<T> annihilate(Tile<T> a, int p, int q) {
  const Rotation<T> rotation =
      diagonalise_pair<kDivide>(a(p, p).re, a(q, p), a(q, q).re, is_negligible(a, q, p));
  a(q, p) = splat(T{0});
  return rotation;
}

template <class T, class Size>
LANEWISE_INLINE void rotate_hermitian(Tile<T> a, Size n, int p, int q,
                                      const Rotation<T>& rotation) {
  repeat(n, [&](int i) LANEWISE_LAMBDA {
    if (i == p || i == q) return;
    Pack<T> x = i > p ? a(i, p) : conj(a(p, i));
    Pack<T> y = i > q ? a(i, q) : conj(a(q, i));
    rotation.apply(x, y);
    (i > p ? a(i, p) : a(p, i)) = i > p ? x : conj(x);
    (i > q ? a(i, q) : a(q, i)) = i > q ? y : conj(y);
  });
}

template <class T, class Size>
LANEWISE_INLINE Mask<T> is_diagonal(Tile<T> a, Size n) {
  Mask<T> all = is_zero(splat(T{0}));
  repeat(n, [&](int i) LANEWISE_LAMBDA {
    for (int j = 0; j < i; ++j) all = hn::And(all, is_negligible(a, i, j));
  });
  return all;
}

/// Sorts the values w, with the columns of v, and gives those their signs.
template <class T, class Size>
LANEWISE_INLINE void order_eigenpairs(Pack<RealOf<T>>* w, Tile<T> v, Size n) {
  sort_few(w, n, [&](Mask<T> lanes, int j) LANEWISE_LAMBDA {
    repeat(n, [&](int i) LANEWISE_LAMBDA { swap_where(lanes, v(i, j), v(i, j + 1)); });
  });
  repeat(n, [&](int j) LANEWISE_LAMBDA { fix_sign<T>(v.from(0, j), n); });
}

// The SVD of a square. The columns of b = a v are turned until they are orthogonal. Then u comes
// from their QR, and so is orthogonal at any rank.

/// The size to scale a matrix to. Fourth powers stay finite.
template <class Real>
inline constexpr Real kOrthogonalisedSize = sizeof(Real) == 4 ? 0x1p26 : 0x1p240;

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

/// The rotation that makes the columns p < q orthogonal.
template <class T, class Size>
LANEWISE_INLINE Rotation<T> orthogonalising(Tile<T> b, Size n, int p, int q) {
  Vec<T> first = column_squares(b, n, p), second = column_squares(b, n, q);
  const Pack<T> product = column_product(b, n, q, p);
  return diagonalise_pair<false>(first, product, second, are_orthogonal(first, product, second));
}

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
