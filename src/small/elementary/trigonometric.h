// The trigonometric functions and their inverses.
#pragma once

#include "small/elementary/number.h"

LANEWISE_BEGIN_SMALL
namespace elementary {

/// |x| = n π / 2 + r, by Cody and Waite's reduction in three words. In generated code, the sine and
/// the cosine of one angle share all of this.
template <class R>
struct Angle {
  Bits<R> n;  ///< in the lowest bits
  Number<R> sin_r, cos_r;
  Mask<R> is_odd;
  Mask<R> is_huge;  ///< finite, but too large for the reduction
};

template <class R>
LANEWISE_INLINE Angle<R> reduce_angle(Number<R> x) {
  const Number<R> a = abs(x);
  const Number<R> shifted = fma(a, 2 * std::numbers::inv_pi, kShifter<R>);
  const Number<R> n = shifted - kShifter<R>;
  const auto [hi, lo] = words<R>(kHalfPi);
  const double lowest = by_type<R>(-1.7151244994428829e-15, -1.4973849048591698e-33);
  const Number<R> r = fnma(n, lowest, fnma(n, lo, fnma(n, hi, a)));
  const Bits<R> one = hn::Set(BitsTag<R>(), 1);
  return {shifted.bits(), odd_polynomial(r, coefficients::kSin),
          fma(r * r, polynomial(r * r, coefficients::kCos), 1),
          hn::RebindMask(Tag<R>(), hn::Eq(hn::And(shifted.bits(), one), one)),
          hn::And(a > by_type<R>(0x1p17, 0x1p40), a < kInfinity)};
}

/// A number whose sign is bit kBit of n.
template <int kBit, class R>
LANEWISE_INLINE Number<R> sign_from(Bits<R> n) {
  return Number<R>(hn::ShiftLeft<8 * sizeof(R) - 1 - kBit>(n));
}

template <class R>
LANEWISE_INLINE Number<R> sin(Number<R> x) {
  const auto [n, s, c, is_odd, is_huge] = reduce_angle(x);
  const Number<R> sign = hn::Xor(sign_from<1, R>(n).v, x.v);
  return or_library(times_sign(select(is_odd, c, s), sign), is_huge, EntryFunction::sin, x, x);
}

template <class R>
LANEWISE_INLINE Number<R> cos(Number<R> x) {
  const auto [n, s, c, is_odd, is_huge] = reduce_angle(x);
  const Number<R> sign = sign_from<1, R>(hn::Add(n, hn::Set(BitsTag<R>(), 1)));
  return or_library(times_sign(select(is_odd, s, c), sign), is_huge, EntryFunction::cos, x, x);
}

template <class R>
LANEWISE_INLINE Number<R> tan(Number<R> x) {
  const auto [n, s, c, is_odd, is_huge] = reduce_angle(x);
  const Number<R> ratio = select(is_odd, -c, s) / select(is_odd, s, c);
  return or_library(times_sign(ratio, x), is_huge, EntryFunction::tan, x, x);
}

/// k π / 2 + angle.
template <class R>
LANEWISE_INLINE Number<R> plus_right_angles(Number<R> k, Number<R> angle) {
  const auto [hi, lo] = words<R>(kHalfPi);
  return fma(k, hi, fma(k, lo, angle));
}

/// arcsin a up to 1/2, and from there arccos a, which is 2 arcsin √((1 - a) / 2).
template <class R>
LANEWISE_INLINE Number<R> arcsin_or_arccos(Number<R> a) {
  const Number<R> z = select(a > 0.5, fnma(a, 0.5, 0.5), a * a);
  const Number<R> s = select(a > 0.5, sqrt(fnma(a, 2, 2)), a);
  return fma(s * z, polynomial(z, coefficients::kArcsin), s);
}

template <class R>
LANEWISE_INLINE Number<R> arcsin(Number<R> x) {
  const Number<R> angle = arcsin_or_arccos(abs(x));
  return times_sign(select(abs(x) > 0.5, plus_right_angles<R>(1, -angle), angle), x);
}

template <class R>
LANEWISE_INLINE Number<R> arccos(Number<R> x) {
  const Number<R> angle = times_sign(arcsin_or_arccos(abs(x)), x);
  const Mask<R> is_large = abs(x) > 0.5;
  return plus_right_angles(select(is_large, zero_unless(x < 0, Number<R>(2)), 1),
                           select(is_large, angle, -angle));
}

template <class R>
LANEWISE_INLINE Number<R> arctan(Number<R> x) {
  const Number<R> a = abs(x);
  const Number<R> angle = odd_polynomial(select(a > 1, -1 / a, a), coefficients::kArctan);
  return times_sign(select(a > 1, plus_right_angles<R>(1, angle), angle), x);
}

template <class R>
LANEWISE_INLINE Number<R> arctan2(Number<R> y, Number<R> x) {
  const Number<R> a = abs(x);
  const Number<R> b = abs(y);
  const Mask<R> is_steep = b > a;
  // The first choice gives 0 / 0 and ∞ / ∞ their values.
  const Number<R> slope = select(equal(a, b), zero_unless(a > 0, Number<R>(1)),
                                 select(is_steep, -a, b) / select(is_steep, b, a));
  const Number<R> angle = times_sign(odd_polynomial(slope, coefficients::kArctan), x);
  return times_sign(plus_right_angles(select(is_steep, 1, 1 - times_sign(1, x)), angle), y);
}

}  // namespace elementary
LANEWISE_END_SMALL
