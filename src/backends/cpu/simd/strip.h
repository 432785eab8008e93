// Vectors along a row, without masks: the last one overlaps the one before it.
#pragma once

#include "backends/cpu/simd/halves.h"
#include "backends/cpu/simd/transpose.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// A pack of reals that may be narrower than the widest vector.
template <class D>
struct Piece {
  hn::Vec<D> re;
};

template <class D>
HWY_INLINE Piece<D> add_product(Piece<D> c, Piece<D> a, Piece<D> b) {
  return {hn::MulAdd(a.re, b.re, c.re)};
}

template <class D>
HWY_INLINE Piece<D> sub_product(Piece<D> c, Piece<D> a, Piece<D> b) {
  return {hn::NegMulAdd(a.re, b.re, c.re)};
}

/// Rows of kCols vectors, of which the last starts at `last`.
template <class D, int kCols, class Element>
struct Strip {
  Element* data;
  Index stride, last;

  [[nodiscard]] HWY_INLINE Element* address(Index i, Index j) const {
    return data + i * stride + (kCols > 1 && j == kCols - 1 ? last : j * Index{hn::MaxLanes(D())});
  }
  [[nodiscard]] HWY_INLINE Piece<D> load(Index i, Index j) const {
    return {load_reals(D(), address(i, j))};
  }
  HWY_INLINE void store(Index i, Index j, Piece<D> value) const {
    store_reals(value.re, D(), address(i, j));
  }
  [[nodiscard]] HWY_INLINE Strip from(Index i, Index /*j*/) const {
    return {data + i * stride, stride, last};
  }
};

/// Covers a length of at least a block with calls body(d, Fixed<vectors>(), left, width), on strips
/// of up to `most` vectors, or three at the end. The two that overlap share a strip, so a row may
/// be updated in place.
template <int kMost, class Widest, class Body>
HWY_INLINE void for_strips(Widest widest, Index length, Body body, Index most = kMost) {
  with_widest(widest, length, [&]<class D>(D d) LANEWISE_LAMBDA {
    constexpr Index kWidth = hn::MaxLanes(D());
    constexpr int kLongest = kWidth == hn::MaxLanes(Widest()) ? kMost : 2;
    for (Index left = 0, width = 0; left < length; left += width) {
      const Index vectors = divide_up(length - left, kWidth);
      const Index taken =
          vectors <= std::max<Index>(most, 3) ? vectors : std::min(most, vectors - 2);
      width = std::min(taken * kWidth, length - left);
      with_fixed<1, kLongest>(taken,
                              [&](auto cols) LANEWISE_LAMBDA { body(d, cols, left, width); });
    }
  });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
