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
  Mask<T> suspects = is_zero(u(0, 0));
  repeat(n, [&](int k) LANEWISE_LAMBDA {
    if (k == 0) return;
    Vec<T> squares = real_product(u(0, k), u(0, k));
    for (int j = 1; j < k; ++j) squares = add_real_product(squares, u(j, k), u(j, k));
    suspects = hn::Or(suspects, is_suspect(u(k, k), squares, n));
  });
  if (HWY_LIKELY(!any<T>(suspects))) return ints<T>(0);
  return with_lost_pivots(first_zero_pivot(u, n), suspects, a, group, Assume::general);
}

/// The same for Cholesky's pivots, whose terms sum to no more than the matrix's own diagonal.
template <class T, class Size>
class CholeskyPivots {
 public:
  /// Before the tile is factored.
  HWY_INLINE void see_diagonal(Tile<T> a, Size n) {
    const Vec<T> fraction = reals<T>(suspect_pivot<RealOf<T>>(n));
    repeat(n, [&](int k) LANEWISE_LAMBDA { least_[k] = hn::Mul(a(k, k).re, fraction); });
  }

  [[nodiscard]] HWY_INLINE Ints<T> info(Tile<T> l, Size n, const Strided<const T>& a,
                                        Group group) const {
    Mask<T> sound = hn::Gt(l(0, 0).re, reals<T>(0));
    repeat(n, [&](int k) LANEWISE_LAMBDA {
      if (k > 0) sound = hn::And(sound, hn::Gt(hn::Mul(l(k, k).re, l(k, k).re), least_[k]));
    });
    if (HWY_LIKELY(hn::AllTrue(Tag<T>(), sound))) return ints<T>(0);
    return with_lost_pivots(first_failed_minor(l, n), hn::Not(sound), a, group,
                            Assume::positive_definite);
  }

 private:
  Vec<T> least_[kBound<Size>];
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
