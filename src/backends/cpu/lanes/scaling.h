// Brings each lane's matrix to a size at which sums of squares need no further care.
#pragma once

#include "backends/cpu/lanes/tile.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// In a scaled matrix an entry whose square is no more than this counts as zero. Any larger sum of
/// squares is accurate, whichever of its terms underflow.
template <class Real>
inline constexpr Real kNegligibleSquare =
    std::numeric_limits<Real>::min() / std::numeric_limits<Real>::epsilon();

/// The largest part of any entry seen. It compares bits, which puts infinity and NaN on top.
template <class T>
class Largest {
 public:
  HWY_INLINE Largest() : bits_(ints<T>(0)) {}

  HWY_INLINE void see(Vec<T> part) {
    bits_ = larger_ints<T>(bits_, hn::BitCast(IntTag<T>(), hn::Abs(part)));
  }
  HWY_INLINE void see(Pack<T> entry) {
    see(entry.re);
    if constexpr (kIsComplex<T>) see(entry.im);
  }

  /// Each lane sees what the others have.
  HWY_INLINE void share() { bits_ = hn::MaxOfLanes(IntTag<T>(), bits_); }

  [[nodiscard]] HWY_INLINE Vec<T> value() const { return hn::BitCast(Tag<T>(), bits_); }

 private:
  Ints<T> bits_;
};

/// The power of two that brings `largest` nearest to `size`. Its reciprocal is normal too.
template <class Real>
HWY_INLINE Vec<Real> scaling_for(Vec<Real> largest, Real size) {
  const Vec<Real> to_half = normaliser<Real>(binade(Pack<Real>{largest}));
  return hn::Min(hn::Mul(to_half, reals<Real>(size)),
                 reals<Real>(1 / std::numeric_limits<Real>::min()));
}

template <class Real>
struct Scaling {
  Vec<Real> factor;
  Mask<Real> finite;  ///< the other lanes are set to zero

  template <class T>
  [[nodiscard]] HWY_INLINE Pack<T> apply(Pack<T> entry) const {
    return select(finite, scale(entry, factor), splat(T{0}));
  }

  /// A zero comes out positive, whatever a lane's neighbours made of its sign.
  [[nodiscard]] HWY_INLINE Vec<Real> undo(Vec<Real> value) const {
    return hn::MulAdd(value, hn::Div(reals<Real>(1), factor), reals<Real>(0));
  }
};

/// A diagonal matrix needs no arithmetic and is left alone, so that its smallest entries cannot
/// underflow.
template <class T>
HWY_INLINE Scaling<RealOf<T>> hermitian_scaling(Largest<T> off_diagonal, Largest<T> largest,
                                                RealOf<T> size) {
  largest.see(off_diagonal.value());
  return {hn::IfThenElse(hn::Eq(off_diagonal.value(), reals<T>(0)), reals<T>(1),
                         scaling_for(largest.value(), size)),
          hn::IsFinite(largest.value())};
}

/// Brings the largest entry of the lower triangle near `size`, a power of two, and makes the
/// diagonal real. The larger the size, the rarer are subnormal squares, which are slow.
template <class T, class Size>
HWY_INLINE Scaling<RealOf<T>> scale_hermitian(Tile<T> a, Size n, RealOf<T> size) {
  Largest<T> off_diagonal, diagonal;
  repeat(n, [&](int i) LANEWISE_LAMBDA {
    Largest<T> in_row;
    for (int j = 0; j < i; ++j) in_row.see(a(i, j));
    off_diagonal.see(in_row.value());
    diagonal.see(a(i, i).re);
  });
  const Scaling<RealOf<T>> scaling = hermitian_scaling(off_diagonal, diagonal, size);
  repeat(n, [&](int i) LANEWISE_LAMBDA {
    for (int j = 0; j < i; ++j) a(i, j) = scaling.apply(a(i, j));
    a(i, i) = from_real<T>(scaling.apply(a(i, i)).re);
  });
  return scaling;
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
