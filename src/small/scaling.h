// Brings each lane's matrix to a size at which sums of squares need no further care.
#pragma once

#include "small/tile.h"

LANEWISE_BEGIN_SMALL

/// In a scaled matrix an entry whose square is no more than this counts as zero. Any larger sum of
/// squares is accurate, whichever of its terms underflow.
template <class Real>
inline constexpr Real kNegligibleSquare =
    std::numeric_limits<Real>::min() / std::numeric_limits<Real>::epsilon();

/// The largest part of any entry seen. It compares bits, which puts infinity and NaN on top.
template <class T>
class Largest {
 public:
  LANEWISE_INLINE Largest() : bits_(ints<T>(0)) {}

  LANEWISE_INLINE void see(Vec<T> part) {
    bits_ = larger_ints<T>(bits_, hn::BitCast(IntTag<T>(), hn::Abs(part)));
  }
  LANEWISE_INLINE void see(Pack<T> entry) {
    see(entry.re);
    if constexpr (kIsComplex<T>) see(entry.im);
  }

  /// Each lane sees what the others have.
  LANEWISE_INLINE void share() { bits_ = hn::MaxOfLanes(IntTag<T>(), bits_); }

  [[nodiscard]] LANEWISE_INLINE Vec<T> value() const { return hn::BitCast(Tag<T>(), bits_); }

 private:
  Ints<T> bits_;
};

/// The power of two that brings `largest` nearest to `size`. Its reciprocal is normal too.
template <class Real>
LANEWISE_INLINE Vec<Real> scaling_for(Vec<Real> largest, Real size) {
  const Vec<Real> to_half = normaliser<Real>(binade(Pack<Real>{largest}));
  return hn::Min(hn::Mul(to_half, reals<Real>(size)),
                 reals<Real>(1 / std::numeric_limits<Real>::min()));
}

template <class Real>
struct Scaling {
  Vec<Real> factor;
  Mask<Real> finite;  ///< the other lanes are set to zero

  template <class T>
  [[nodiscard]] LANEWISE_INLINE Pack<T> apply(Pack<T> entry) const {
    return select(finite, scale(entry, factor), splat(T{0}));
  }

  /// A zero comes out positive, whatever a lane's neighbours made of its sign.
  [[nodiscard]] LANEWISE_INLINE Vec<Real> undo(Vec<Real> value) const {
    return hn::MulAdd(value, hn::Div(reals<Real>(1), factor), reals<Real>(0));
  }
};

/// Brings the largest entry of a cursor's leading block near `size`, a power of two. With `as_one`
/// the lanes hold parts of one matrix.
template <class T, class Cursor>
LANEWISE_INLINE Scaling<RealOf<T>> scale_block(Cursor a, Index rows, Index cols, RealOf<T> size,
                                               bool as_one = false) {
  Largest<T> largest;
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < cols; ++j) largest.see(a.load(i, j));
  }
  if (as_one) largest.share();
  const Scaling<RealOf<T>> scaling{scaling_for(largest.value(), size),
                                   usual_lanes(hn::IsFinite(largest.value()))};
  assign(a, rows, cols,
         [&](Index i, Index j) LANEWISE_LAMBDA { return scaling.apply(a.load(i, j)); });
  return scaling;
}

/// The same for each column by itself. Sets `units` to the reciprocals of the factors, and returns
/// the lanes that are finite throughout. The others are left with entries that mean nothing.
template <class T, class Rows, class Cols>
LANEWISE_INLINE Mask<T> scale_columns(Tile<T> a, Rows rows, Cols cols, RealOf<T> size,
                                      Pack<RealOf<T>>* units) {
  Largest<T> overall;
  for_blocks<4>(cols, [&](int first, auto width) LANEWISE_LAMBDA {
    const Tile<T> strip = a.from(0, first);
    Largest<T> largest[width];
    repeat(rows, [&](int i) LANEWISE_LAMBDA {
      repeat(width, [&](int j) LANEWISE_LAMBDA { largest[j].see(strip(i, j)); });
    });
    Vec<T> factors[width];
    repeat(width, [&](int j) LANEWISE_LAMBDA {
      overall.see(largest[j].value());
      factors[j] = scaling_for(largest[j].value(), size);
      units[first + j] = {hn::Div(reals<T>(1), factors[j])};
    });
    repeat(rows, [&](int i) LANEWISE_LAMBDA {
      repeat(width, [&](int j) LANEWISE_LAMBDA { strip(i, j) = scale(strip(i, j), factors[j]); });
    });
  });
  return usual_lanes(hn::IsFinite(overall.value()));
}

/// x p q for powers of two whose own product may be out of range.
template <class T>
LANEWISE_INLINE Pack<T> rescale(Pack<T> x, Vec<T> p, Vec<T> q) {
  const Vec<T> both = hn::Mul(p, q);
  const Mask<T> fits = hn::And(hn::IsFinite(both), hn::Gt(both, reals<T>(0)));
  return scale(scale(x, hn::IfThenElse(fits, both, p)), hn::IfThenElse(fits, reals<T>(1), q));
}

template <class T>
LANEWISE_INLINE T rescale(T x, RealOf<T> p, RealOf<T> q) {
  return std::isnormal(p * q) ? x * (p * q) : x * p * q;
}

/// A diagonal matrix needs no arithmetic and is left alone, so that its smallest entries cannot
/// underflow.
template <class T>
LANEWISE_INLINE Scaling<RealOf<T>> scaling_unless_diagonal(Largest<T> off_diagonal,
                                                           Largest<T> largest, RealOf<T> size) {
  largest.see(off_diagonal.value());
  return {hn::IfThenElse(hn::Eq(off_diagonal.value(), reals<T>(0)), reals<T>(1),
                         scaling_for(largest.value(), size)),
          usual_lanes(hn::IsFinite(largest.value()))};
}

/// Brings the largest entry of the lower triangle near `size`, a power of two, and makes the
/// diagonal real. The larger the size, the rarer are subnormal squares, which are slow.
template <class T, class Size>
LANEWISE_INLINE Scaling<RealOf<T>> scale_hermitian(Tile<T> a, Size n, RealOf<T> size) {
  Largest<T> off_diagonal, diagonal;
  repeat(n, [&](int i) LANEWISE_LAMBDA {
    Largest<T> in_row;
    for (int j = 0; j < i; ++j) in_row.see(a(i, j));
    off_diagonal.see(in_row.value());
    diagonal.see(a(i, i).re);
  });
  const Scaling<RealOf<T>> scaling = scaling_unless_diagonal(off_diagonal, diagonal, size);
  repeat(n, [&](int i) LANEWISE_LAMBDA {
    for (int j = 0; j < i; ++j) a(i, j) = scaling.apply(a(i, j));
    a(i, i) = from_real<T>(scaling.apply(a(i, i)).re);
  });
  return scaling;
}

LANEWISE_END_SMALL
