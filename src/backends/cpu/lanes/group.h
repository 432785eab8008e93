// Deals the matrices of a chunk out to the lanes.
#pragma once

#include <iterator>
#include <span>

#include "backends/cpu/simd/pack.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// The matrices of a chunk that share a tile. Spare lanes repeat the last, so they need no masks.
struct Group {
  Index first;
  int count;
};

/// A range, not a function that takes the loop's body: GCC optimises an inlined body again at each
/// level of inlining, and that body is a whole kernel.
template <class T>
struct Groups {
  Index count, first = 0;

  [[nodiscard]] HWY_INLINE Groups begin() const { return *this; }
  [[nodiscard]] HWY_INLINE std::default_sentinel_t end() const { return {}; }
  HWY_INLINE bool operator!=(std::default_sentinel_t /*end*/) const { return first < count; }
  HWY_INLINE void operator++() { first += kLanes<T>; }
  HWY_INLINE Group operator*() const {
    return {first, static_cast<int>(std::min<Index>(kLanes<T>, count - first))};
  }
};

/// Calls body(groups) with kStrands groups at a time, and then with any that are left.
template <class T, int kStrands, class Body>
HWY_INLINE void for_each_braid(Index count, Body body) {
  Group groups[kStrands];
  std::size_t held = 0;
  for (const Group group : Groups<T>{count}) {
    groups[held++] = group;
    if (held < kStrands && group.first + group.count < count) continue;
    body(std::span<const Group>(groups, std::exchange(held, 0)));
  }
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
