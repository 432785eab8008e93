// One matrix spread over the lanes, for when there are too few to give each lane its own.
#pragma once

#include "backends/cpu/lanes/tile.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// Each pack holds consecutive entries of a row.
template <class T>
struct Spread {
  Tile<T> packs;

  /// The pack that holds column j.
  HWY_INLINE static int pack_of(int j) { return static_cast<int>(unsigned(j) / kLanes<T>); }
  /// The lanes of pack `p` that hold column j or a later one.
  HWY_INLINE static Mask<T> from_column(int j, int p) {
    return hn::Gt(hn::Iota(Tag<T>(), 0), reals<T>(j - 1 - p * kLanes<T>));
  }

  [[nodiscard]] HWY_INLINE T get(int i, int j) const {
    return get_lane(packs(i, pack_of(j)), unsigned(j) % kLanes<T>);
  }
  HWY_INLINE void set(int i, int j, T value) const {
    set_lane(packs(i, pack_of(j)), unsigned(j) % kLanes<T>, value);
  }
  /// An entry in every lane.
  [[nodiscard]] HWY_INLINE Pack<T> load(int i, int j) const { return splat(get(i, j)); }
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
