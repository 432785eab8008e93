// Whether rounding decides the signs that LAPACK's QR gives a matrix.
#pragma once

#include "backends/cpu/lanes/reflectors.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// LAPACK gives r(j, j) the sign opposite to the real part of its column's first entry, or the same
/// sign if the rest is zero. So the sign is in doubt if either is as small as its rounding error.
///
/// `column(j, i)` is entry i of column j when its turn came, scaled to kReflectedSize, and
/// `beta(j)` is r(j, j). The error grows with the multiples of earlier columns that have cancelled
/// in it, which LINPACK's estimate gauges: y solves y r = (±1, ±1, ...), with the signs that make
/// it large.
template <class T, class Column, class Beta>
HWY_INLINE Mask<T> has_doubtful_signs(Index m, Index k, Column column, Beta beta) {
  using Real = RealOf<T>;
  const Vec<T> rounding =
      reals<T>(16 * std::sqrt(static_cast<Real>(m)) * std::numeric_limits<Real>::epsilon());
  const Scratch<Pack<T>> y(k);
  Ints<T> reach = ints<T>(0);  // the zeros below this row are exact: no reflector has touched them
  Mask<T> doubtful = hn::FirstN(Tag<T>(), 0);
  for (Index j = 0; j < k; ++j) {
    Pack<T> cancelled = splat(T{0});
    for (Index i = 0; i < j; ++i) cancelled = sub_product(cancelled, column(j, i), y[i]);
    cancelled.re =
        hn::Add(cancelled.re, hn::CopySign(reals<T>(kReflectedSize<Real>), cancelled.re));
    y[j] = scale(cancelled, hn::Div(reals<T>(1), beta(j)));
    const Vec<T> error = hn::Mul(rounding, abs1(cancelled));

    Largest<T> rest;
    for (Index i = j + 1; i < m; ++i) {
      rest.see(column(j, i));
      reach = select_ints<T>(is_zero(column(j, i)), reach, larger_ints<T>(reach, ints<T>(i)));
    }
    const Pack<T> first = column(j, j);
    if constexpr (kIsComplex<T>) rest.see(first.im);
    Mask<T> vanishes = hn::Le(rest.value(), error);
    if constexpr (!kIsComplex<T>) vanishes = hn::And(vanishes, greater<T>(reach, ints<T>(j)));
    doubtful = hn::Or(doubtful, hn::Or(vanishes, hn::Le(hn::Abs(first.re), error)));
  }
  return doubtful;
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
