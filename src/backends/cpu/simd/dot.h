// Dot products, a few at a time.
#pragma once

#include "backends/cpu/simd/pack.h"
#include "backends/cpu/simd/transpose.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

inline constexpr int kDotRows = 4;

/// sums[r] = the sum of the lanes of v[r], for a block of vectors.
template <class D, class Real>
HWY_INLINE void sum_each(D d, const hn::Vec<D>* v, Real* sums) {
  hn::Vec<D> block[kBlock<Real>];
  if constexpr (hn::MaxLanes(D()) > kBlock<Real>) {
    const hn::Half<D> half;
    hn::Vec<decltype(half)> folded[kBlock<Real>];
    LANEWISE_UNROLL
    for (int r = 0; r < kBlock<Real>; ++r)
      folded[r] = hn::Add(LowerHalf(half, v[r]), UpperHalf(half, v[r]));
    sum_each(half, folded, sums);
  } else {
    LANEWISE_UNROLL
    for (int r = 0; r < kBlock<Real>; ++r) block[r] = v[r];
    transpose_pieces<kBlock<Real>>(d, block);
    LANEWISE_UNROLL
    for (int r = 1; r < kBlock<Real>; ++r) block[0] = hn::Add(block[0], block[r]);
    hn::StoreU(block[0], d, sums);
  }
}

/// sums[j][r] = rows[r] . column j, for a length that fills a vector. column(j, k) loads it from
/// entry k on.
template <class D, class Real, class Column, int kCols>
HWY_INLINE void dot_rows(D d, const Real* const (&rows)[kDotRows], Column column, Index length,
                         Real (&sums)[kCols][kDotRows]) {
  constexpr Index kWidth = hn::MaxLanes(D());
  hn::Vec<D> v[kCols][kDotRows];
  const auto for_each_pair = [&](Index k, auto visit) LANEWISE_LAMBDA {
    LANEWISE_UNROLL
    for (int r = 0; r < kDotRows; ++r) {
      const auto entries = hn::LoadU(d, rows[r] + k);
      LANEWISE_UNROLL
      for (int j = 0; j < kCols; ++j) visit(v[j][r], entries, column(j, k));
    }
  };
  // The first vector takes what does not fill one. Both factors are masked, for 0 times infinity.
  const Index head = (length - 1) % kWidth + 1;
  const auto mask = hn::FirstN(d, static_cast<std::size_t>(head));
  for_each_pair(0, [&](auto& sum, auto x, auto y) LANEWISE_LAMBDA {
    sum = hn::Mul(hn::IfThenElseZero(mask, x), hn::IfThenElseZero(mask, y));
  });
  for (Index k = head; k < length; k += kWidth) {
    for_each_pair(k,
                  [](auto& sum, auto x, auto y) LANEWISE_LAMBDA { sum = hn::MulAdd(x, y, sum); });
  }
  LANEWISE_UNROLL
  for (int j = 0; j < kCols; ++j) {
    LANEWISE_UNROLL
    for (int r = 0; r < kDotRows; r += kBlock<Real>) sum_each(d, v[j] + r, sums[j] + r);
  }
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
