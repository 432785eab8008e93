// What the kernels may ask of a pack, beyond its arithmetic: the values in its lanes.
#pragma once

#include "backends/cpu/simd/loops.h"
#include "small/pack.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class T>
HWY_INLINE bool any(Mask<T> mask) {
  return !hn::AllFalse(Tag<T>(), mask);
}

/// The lanes of a vector, in memory.
template <class D>
struct Spilled {
  HWY_INLINE explicit Spilled(hn::Vec<D> vector) { hn::Store(vector, D(), lanes); }
  HWY_INLINE hn::TFromD<D> operator[](Index lane) const { return lanes[lane]; }

  HWY_ALIGN hn::TFromD<D> lanes[hn::MaxLanes(D())];
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
