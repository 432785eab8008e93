// Sorts each lane's values, and the vectors that go with them.
#pragma once

#include "backends/cpu/lanes/tile.h"
#include "small/sorting.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// Batcher's merge exchange: a fixed list of comparisons, so that every lane can follow it.
class SortingNetwork {
 public:
  explicit SortingNetwork(int n) : n_(n) {
    for (int run = 1; run < n; run *= 2) {
      for (int gap = run; gap > 0; gap /= 2) {
        for (int start = gap == run ? 0 : gap; start + gap < n; start += 2 * gap) {
          if ((start ^ (start + gap)) >= 2 * run) continue;  // in different merges
          for (int i = start; i < std::min(start + gap, n - gap); ++i) {
            pairs_[size_++] = {static_cast<std::uint8_t>(i), static_cast<std::uint8_t>(i + gap)};
          }
        }
      }
    }
  }

  /// Ascending.
  template <class Real>
  HWY_INLINE void sort(Pack<Real>* values) const {
    for (int p = 0; p < size_; ++p) {
      const auto [i, j] = pairs_[p];
      swap_where(hn::Lt(values[j].re, values[i].re), values[i], values[j]);
    }
  }

  /// Likewise, with ties in their first order, and row i of `vectors` following value i.
  template <class T>
  HWY_NOINLINE void sort(Pack<RealOf<T>>* values, Tile<T> vectors, int cols) const {
    struct Swap {
      Mask<T> lanes;
      Pair rows;
    } swaps[kMostPairs];
    int count = 0;
    Pack<RealOf<T>> origin[cutoffs::kLanes];
    for (int i = 0; i < n_; ++i) origin[i] = splat(static_cast<RealOf<T>>(i));
    for (int p = 0; p < size_; ++p) {
      const auto [i, j] = pairs_[p];
      const Mask<T> tie = hn::Eq(values[j].re, values[i].re);
      const Mask<T> lanes = hn::Or(hn::Lt(values[j].re, values[i].re),
                                   hn::And(tie, hn::Lt(origin[j].re, origin[i].re)));
      swap_where(lanes, values[i], values[j]);
      swap_where(lanes, origin[i], origin[j]);
      swaps[count] = {lanes, pairs_[p]};
      count += any<T>(lanes) ? 1 : 0;
    }
    constexpr int kStrip = kIsComplex<T> ? 4 : 8;  // of columns, which stays in L1
    for_blocks<kStrip>(0, cols, [&](int first, auto width) LANEWISE_LAMBDA {
      for (int s = 0; s < count; ++s) {
        const Mask<T> lanes = swaps[s].lanes;
        Pack<T>* upper = &vectors(swaps[s].rows.i, first);
        Pack<T>* lower = &vectors(swaps[s].rows.j, first);
        repeat(width, [&](int j) LANEWISE_LAMBDA { swap_where(lanes, upper[j], lower[j]); });
      }
    });
  }

 private:
  struct Pair {
    std::uint8_t i, j;
  };
  static constexpr int kMostPairs = 543;
  static_assert(cutoffs::kLanes == 64, "kMostPairs is for 64 values");

  int n_, size_ = 0;
  Pair pairs_[kMostPairs];
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
