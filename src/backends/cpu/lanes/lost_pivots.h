// Finds the singular matrices of a tile from their factors, though rounding left no pivot at zero.
#pragma once

#include "backends/cpu/lanes/status.h"
#include "backends/cpu/simd/lost_pivot.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// The `lost_pivot` of each matrix of a group. It factors them again, which gives the same bits, so
/// that a caller need neither keep l nor move its tile out of registers.
template <class T>
void find_lost_pivots(const Strided<const T>& a, Group group, Assume assume, Ints<T>& positions);

/// Adds to `info` the lost pivots of the suspects that have not failed already.
template <class T>
HWY_INLINE Ints<T> with_lost_pivots(Ints<T> info, Mask<T> suspects, const Strided<const T>& a,
                                    Group group, Assume assume) {
  suspects = hn::And(suspects, equal<T>(info, ints<T>(0)));
  if (!any<T>(suspects)) return info;
  Ints<T> positions;
  find_lost_pivots(a, group, assume, positions);
  return select_ints<T>(suspects, positions, info);
}

/// The position of the first zero pivot, or else of a lost one, or else 0. `u` is from the LU of
/// that group of `a`.
template <class T, class Size>
HWY_INLINE Ints<T> singular_pivot(Tile<T> u, Size n, const Strided<const T>& a, Group group) {
  const Mask<T> suspects = has_suspect_pivot(u, n);
  if (HWY_LIKELY(!any<T>(suspects))) return ints<T>(0);
  return with_lost_pivots(first_zero_pivot(u, n), suspects, a, group, Assume::general);
}

/// The same for Cholesky's factor l.
template <class T, class Size>
HWY_INLINE Ints<T> singular_minor(Tile<T> l, Size n, const CholeskyPivots<T, Size>& pivots,
                                  const Strided<const T>& a, Group group) {
  const Mask<T> sound = pivots.are_sound(l, n);
  if (HWY_LIKELY(hn::AllTrue(Tag<T>(), sound))) return ints<T>(0);
  return with_lost_pivots(first_failed_minor(l, n), hn::Not(sound), a, group,
                          Assume::positive_definite);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
