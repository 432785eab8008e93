// The two routines that do nearly all the arithmetic of the blocked algorithms.
#pragma once

#include "backends/cpu/blocked/workspace.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// The micro-kernel's width in vectors, and in columns.
template <class T>
inline constexpr int kStripVectors = kIsComplex<T> ? 1 : 2;
template <class T>
inline constexpr Index kStrip = kStripVectors<T> * kLanes<T>;

/// c -= a b, where c is `rows` by `vectors`.
template <class T>
void subtract_product(Rows<T> c, Scalars<T> a, Rows<T> b, Index rows, Index vectors, Index depth,
                      const Team& team = {});

/// c = -a b.
template <class T>
void negated_product(Rows<T> c, Scalars<T> a, Rows<T> b, Index rows, Index vectors, Index depth,
                     const Team& team = {}) {
  c.clear(rows, vectors);
  subtract_product(c, a, b, rows, vectors, depth, team);
}

/// x = lower⁻¹ x, where x is n by `vectors`. A diagonal that is not unit needs its reciprocals.
template <class T>
void substitute(Scalars<T> lower, Diagonal<T> diagonal, Rows<T> x, Index n, Index vectors,
                const Team& team = {});

/// Where a recursive factorisation splits a range of columns wider than a vector: in half while it
/// is large, for the cache's sake, and then one strip from the end, for the longest inner loops.
template <class T>
constexpr Index split_point(Index width) {
  if (width <= kStrip<T>) return kLanes<T>;
  return width <= cutoffs::kRecursion ? (width - 1) / kStrip<T> * kStrip<T>
                                      : round_up(width / 2, kStrip<T>);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
