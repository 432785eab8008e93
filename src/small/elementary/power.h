// Powers and roots.
#pragma once

#include "small/elementary/exponential.h"
#include "small/elementary/logarithm.h"

LANEWISE_BEGIN_SMALL
namespace elementary {

/// exp of a double word, whose low word means nothing once the high one is out of range.
template <class R>
LANEWISE_INLINE Number<R> exp(DoubleWord<R> x) {
  return exp(x.hi, zero_unless(abs(x.hi) < kBias<R>, x.lo));
}

template <class R>
LANEWISE_INLINE Number<R> power(Number<R> x, Number<R> y) {
  const Mask<R> is_one = hn::Or(equal(abs(x), 1), equal(y, 0));  // even if the other is NaN
  const Number<R> size = select(is_one, 1, exp(long_log(abs(x)) * y));
  const Mask<R> is_odd = equal(abs(fnma(rint(y * 0.5), 2, y)), 1);
  const Mask<R> is_complex = hn::AndNot(equal(rint(y), y), hn::And(x<0, x> - kInfinity));
  return select(is_complex, kNaN, times_sign(size, zero_unless(is_odd, x)));
}

inline bool has_constant_power(double y) {
  return y == -1 || y == 0.5 || (y >= 1 && y <= 32 && y == std::floor(y));
}

/// For generated code, which may know such a y. Whole powers are by squaring, in double words.
template <class R>
Number<R> constant_power(Number<R> x, double y) {
  if (y == 1) return x;
  if (y == 2) return x * x;
  if (y == -1) return 1 / x;
  if (y == 0.5) return select(equal(x, -kInfinity), kInfinity, abs(sqrt(x)));
  const auto n = static_cast<unsigned>(y);
  DoubleWord<R> product = exact_product(x, x);
  for (unsigned bit = std::bit_floor(n) / 2; bit != 0; bit /= 2) {
    if ((n & bit) != 0) product = product * x;
    if (bit != 1) product = product * product;
  }
  const auto [hi, lo] = product;
  return select(abs(lo) < abs(hi), hi + lo, hi);  // lo means nothing beside 0 or infinity
}

/// With |x| = 2^(3 k) w, one step of Newton's method on y³ = w. Its residual is exact enough that
/// a cube gives its root.
template <class R>
LANEWISE_INLINE Number<R> cbrt(Number<R> x) {
  const Number<R> a = abs(x);
  const auto [n, f] = reduce_for_log(a);
  const Number<R> shifted = fma(n, 1.0 / 3, kShifter<R> + kBias<R>);
  const Number<R> j = fnma(shifted - (kShifter<R> + kBias<R>), 3, n);  // -1, 0 or 1
  const auto by_j = [&](double base) LANEWISE_LAMBDA {
    return select(j < 0, 1 / base, select(j > 0, Number<R>(base), 1));
  };
  const Number<R> y = polynomial(f, coefficients::kCbrt) * by_j(1.2599210498948732);
  const auto [hi, lo] = exact_product(y, y);
  const Number<R> residual = fnma(lo, y, fnma(hi, y, (f + 1) * by_j(2)));
  const Number<R> root = (y + residual / (3 * hi)) * power_of_two<R>(shifted.bits());
  return select(hn::And(a > 0, a < kInfinity), times_sign(root, x), x);
}

/// Scaled by a power of two where a square might leave the range.
template <class R>
LANEWISE_INLINE Number<R> hypot(Number<R> x, Number<R> y) {
  constexpr double kSafe = by_type<R>(0x1p40, 0x1p400);
  constexpr double kScale = by_type<R>(0x1p100, 0x1p600);
  const Number<R> size = abs(x) + abs(y);
  const auto scale = [&](double if_small) LANEWISE_LAMBDA {
    return select(size > kSafe, 1 / if_small, select(size < 1 / kSafe, Number<R>(if_small), 1));
  };
  const Number<R> a = x * scale(kScale);
  const Number<R> b = y * scale(kScale);
  const Number<R> length = sqrt(fma(a, a, b * b)) * scale(1 / kScale);
  return select(hn::Or(equal(abs(x), kInfinity), equal(abs(y), kInfinity)), kInfinity, length);
}

}  // namespace elementary
LANEWISE_END_SMALL
