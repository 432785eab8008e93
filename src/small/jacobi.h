// Jacobi's cyclic sweeps, for orders up to 4, on matrices that have been through scaling.h. They
// leave a lane that has converged as it is, but for the signs of its zeros.
#pragma once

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

template <class T, class Size, class Turn>
LANEWISE_INLINE void rotate_columns(Tile<T> x, Size n, int p, int q, const Turn& rotation) {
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

LANEWISE_END_SMALL
