// Deals the matrices of a chunk out to the lanes.
#pragma once

#include <span>

#include "backends/cpu/simd/pack.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// The matrices of a chunk that share a tile. Spare lanes repeat the last, so they need no masks.
struct Group {
  Index first;
  int count;
};

template <class T, class Body>
HWY_INLINE void for_each_group(Index count, Body body) {
  for (Index first = 0; first < count; first += kLanes<T>) {
    body(Group{first, static_cast<int>(std::min<Index>(kLanes<T>, count - first))});
  }
}

/// Calls body(groups) with kStrands groups at a time, and then with any that are left.
template <class T, int kStrands, class Body>
HWY_INLINE void for_each_braid(Index count, Body body) {
  Group groups[kStrands];
  std::size_t held = 0;
  for_each_group<T>(count, [&](Group group) LANEWISE_LAMBDA {
    groups[held++] = group;
    if (held < kStrands && group.first + group.count < count) return;
    body(std::span<const Group>(groups, std::exchange(held, 0)));
  });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
