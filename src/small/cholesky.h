// Cholesky's factorisation of a tile.
#pragma once

#include "backends/lost_pivots.h"
#include "small/tile.h"

LANEWISE_BEGIN_SMALL

/// Column k of the left-looking a = l lᴴ, which reads the lower triangle, and leaves l there and lᴴ
/// above. Without kRoots it is a = l d lᴴ for a unit l, and leaves that as an LU, whose u is d lᴴ.
template <bool kRoots = true, class T>
LANEWISE_INLINE void cholesky_column(Tile<T> a, int n, int k) {
  Pack<T> square = a(k, k);
  for (int j = 0; j < k; ++j) square = sub_product(square, a(k, j), a(j, k));
  const Vec<T> pivot = kRoots ? hn::Sqrt(square.re) : square.re;
  const Vec<T> reciprocal =
      hn::Div(reals<T>(1), pivot);  // a root is never small enough to overflow
  a(k, k) = from_real<T>(pivot);
  for (int i = k + 1; i < n; ++i) {
    Pack<T> entry = a(i, k);
    for (int j = 0; j < k; ++j) entry = sub_product(entry, a(i, j), a(j, k));
    const Pack<T> multiplier = a(i, k) = scale(entry, reciprocal);
    a(k, i) = conj(kRoots ? multiplier : entry);
  }
}

/// Tells the pivots that cannot be lost. Their terms sum to no more than the matrix's own diagonal.
template <class T, class Size>
class CholeskyPivots {
 public:
  /// Before the tile is factored.
  LANEWISE_INLINE void see_diagonal(Tile<T> a, Size n) {
    const Vec<T> fraction = reals<T>(suspect_pivot<RealOf<T>>(n));
    repeat(n, [&](int k) LANEWISE_LAMBDA { least_[k] = hn::Mul(a(k, k).re, fraction); });
  }

  [[nodiscard]] LANEWISE_INLINE Mask<T> are_sound(Tile<T> l, Size n) const {
    Mask<T> sound = hn::Gt(l(0, 0).re, reals<T>(0));
    repeat(n, [&](int k) LANEWISE_LAMBDA {
      if (k > 0) sound = hn::And(sound, hn::Gt(hn::Mul(l(k, k).re, l(k, k).re), least_[k]));
    });
    return sound;
  }

 private:
  Vec<T> least_[kBound<Size>];
};

LANEWISE_END_SMALL
