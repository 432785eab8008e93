// The functions whose results need no approximation: division with a remainder, and nextafter.
#pragma once

#include "small/elementary/number.h"

LANEWISE_BEGIN_SMALL
namespace elementary {

/// |x| = quotient |y| + rest, exactly, with 0 ≤ rest < |y|. Where there are none, both are NaN.
template <class R>
struct Division {
  Number<R> quotient, rest;
  Mask<R> is_short;  ///< x / y is negative and not whole, so its floor is one further from 0
  Mask<R> is_huge;   ///< the quotient has too many digits
};

template <class R>
LANEWISE_INLINE Division<R> divide_whole(Number<R> x, Number<R> y) {
  const Number<R> a = abs(x);
  const Number<R> b = abs(y);
  const Mask<R> is_defined = hn::And(a < kInfinity, b > 0);
  const Number<R> guess = select(is_defined, floor(a / b), kNaN);
  const Number<R> rest = select(is_defined, select(a < b, a, fnma(guess, b, a)), kNaN);
  const Mask<R> is_over = rest < 0;  // a / b was rounded up to a whole number
  return {select(is_over, guess - 1, guess), select(is_over, rest + b, rest),
          hn::AndNot(equal(rest, 0), times_sign(x, y) < 0), guess > kShifter<R> / 4};
}

template <class R>
LANEWISE_INLINE Number<R> remainder(Number<R> x, Number<R> y) {
  const auto [quotient, rest, is_short, is_huge] = divide_whole(x, y);
  return or_library(times_sign(select(is_short, abs(y) - rest, rest), y), is_huge,
                    EntryFunction::remainder, x, y);
}

template <class R>
LANEWISE_INLINE Number<R> floor_divide(Number<R> x, Number<R> y) {
  const auto [quotient, rest, is_short, is_huge] = divide_whole(x, y);
  const Number<R> value = times_sign(select(is_short, quotient + 1, quotient), hn::Xor(x.v, y.v));
  return or_library(select(equal(y, 0), x / y, value), is_huge, EntryFunction::floor_divide, x, y);
}

template <class R>
LANEWISE_INLINE Number<R> nextafter(Number<R> x, Number<R> y) {
  const Number<R> least(hn::Set(BitsTag<R>(), 1));
  const Number<R> outwards(hn::Add(x.bits(), least.bits()));
  const Number<R> inwards(hn::Sub(x.bits(), least.bits()));
  const Number<R> next = select(equal(x, 0), times_sign(least, y),
                                select(times_sign(y, x) > abs(x), outwards, inwards));
  return select(hn::Or(x<y, x> y), next, select(equal(x, y), y, kNaN));
}

}  // namespace elementary
LANEWISE_END_SMALL
