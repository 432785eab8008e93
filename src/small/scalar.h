// The scalar in which src/small computes: one real number of each of some items.
//
// This folder is written on Highway's operations, in the namespace `hn`, and is compiled for each
// meaning of them. In the CPU's kernels they are Highway's own, and a scalar is a SIMD vector. In
// src/lower they record instructions for generated code, so no algorithm here may branch on a
// value.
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
#else
#include "lower/recorded.h"
#define LANEWISE_INLINE inline
#define LANEWISE_LAMBDA
#define LANEWISE_BEGIN_SMALL namespace lanewise::recorded {
#define LANEWISE_END_SMALL }
#endif
// clang-format on

#ifdef LANEWISE_TARGET
LANEWISE_BEGIN_SMALL

/// `usual`, but for the `rare` lanes, which take `careful()`. Generated code holds only the usual
/// way, and leaves an item with a rare value to the kernels.
template <class Mask, class Vec, class Careful>
LANEWISE_INLINE Vec unless_rare(Mask rare, Vec usual, Careful careful) {
  if (HWY_LIKELY(hn::AllFalse(hn::DFromV<Vec>(), rare))) return usual;
  return hn::IfThenElse(rare, careful(), usual);
}

LANEWISE_END_SMALL
#endif
