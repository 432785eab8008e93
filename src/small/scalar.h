// The scalar in which src/small computes: one real number of each of some items.
//
// This folder is written on Highway's operations, in the namespace `hn`, and is compiled for each
// meaning of them. In the CPU's kernels they are Highway's own, and a scalar is a SIMD vector. In
// src/lower they record instructions for generated code, so no algorithm that it uses may branch on
// a value. In plain.h they act on one number.
#pragma once

#include <utility>

#include "core/stack.h"

/// For loops over registers.
#define LANEWISE_UNROLL _Pragma("GCC unroll 16")

// clang-format off
#ifdef LANEWISE_TARGET
#include "backends/cpu/simd/target.h"
#define LANEWISE_INLINE HWY_INLINE
#define LANEWISE_BEGIN_SMALL HWY_BEFORE_NAMESPACE(); namespace lanewise::cpu::LANEWISE_TARGET {
#define LANEWISE_END_SMALL } HWY_AFTER_NAMESPACE();
#elif defined(LANEWISE_PLAIN)
#include "small/plain.h"
#define LANEWISE_LAMBDA
#define LANEWISE_BEGIN_SMALL namespace lanewise::LANEWISE_PLAIN {
#define LANEWISE_END_SMALL }
#else
#include "lower/recorded.h"
#define LANEWISE_INLINE inline
#define LANEWISE_LAMBDA
#define LANEWISE_BEGIN_SMALL namespace lanewise::recorded {
#define LANEWISE_END_SMALL }
#endif
// clang-format on

#if defined(LANEWISE_TARGET) || defined(LANEWISE_PLAIN)
LANEWISE_BEGIN_SMALL

/// Whether algorithms guard against rare values themselves. A CPU's generated code does not, so
/// whoever records one must doubt each item for which a guard would matter.
constexpr bool guards() { return true; }

/// The lanes that go the usual way. Generated code doubts the others, so there it is every lane.
template <class Mask>
LANEWISE_INLINE Mask usual_lanes(Mask usual) {
  return usual;
}

#ifdef LANEWISE_PLAIN
constexpr bool estimates_roots() { return false; }
#else
/// Whether `inverse_root_estimate` has 14 bits.
constexpr bool estimates_roots() { return HWY_TARGET == HWY_AVX3; }

template <class Vec>
LANEWISE_INLINE Vec inverse_root_estimate(Vec x) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (sizeof(hn::TFromV<Vec>) == 4) {
    x = hn::ApproximateReciprocalSqrt(x);
  } else {
    x.raw = _mm512_maskz_rsqrt14_pd(0xFF, x.raw);  // Highway 1.0 has only float's
  }
#endif
  return x;
}

/// `usual`, but for the `rare` lanes, which take `careful()`. Generated code holds only the usual
/// way, and leaves an item with a rare value to the kernels.
template <class Mask, class Vec, class Careful>
LANEWISE_INLINE Vec unless_rare(Mask rare, Vec usual, Careful careful) {
  if (HWY_LIKELY(hn::AllFalse(hn::DFromV<Vec>(), rare))) return usual;
  return hn::IfThenElse(rare, careful(), usual);
}
#endif

LANEWISE_END_SMALL
#endif
