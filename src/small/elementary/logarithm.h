// The logarithms, and the inverse hyperbolic functions.
#pragma once

#include "small/elementary/number.h"

LANEWISE_BEGIN_SMALL
namespace elementary {

/// x = 2^n (1 + f), with √½ ≤ 1 + f < √2. Both are finite, whatever x is.
template <class R>
struct LogReduction {
  Number<R> n, f;
};

/// From the bits of a normal number, whose exponent may have wrapped round below zero.
template <class R>
LANEWISE_INLINE LogReduction<R> reduce_bits_for_log(Bits<R> x) {
  using Word = hn::TFromD<BitsTag<R>>;
  constexpr Word kUnit = Word{1} << kFractionBits<R>;
  constexpr auto kLeast = std::bit_cast<Word>(std::numbers::sqrt2_v<R> / 2);
  constexpr int kOffset = 2 * kBias<R>;  // keeps n positive, for a shift that brings in zeros
  const BitsTag<R> tag;
  const Bits<R> bits = hn::Add(x, hn::Set(tag, kOffset * kUnit - kLeast));
  const Number<R> n(hn::Or(hn::ShiftRight<kFractionBits<R>>(bits), Number<R>(kShifter<R>).bits()));
  const Number<R> m(hn::Add(hn::And(bits, hn::Set(tag, kUnit - 1)), hn::Set(tag, kLeast)));
  return {n - (kShifter<R> + kOffset), m - 1};
}

template <class R>
LANEWISE_INLINE LogReduction<R> reduce_for_log(Number<R> x) {
  // A subnormal is scaled up as a number, and down again as bits.
  constexpr auto kScale = hn::TFromD<BitsTag<R>>{kFractionBits<R>} << kFractionBits<R>;
  const Number<R> wrapped(hn::Sub((x * kShifter<R>).bits(), hn::Set(BitsTag<R>(), kScale)));
  return reduce_bits_for_log<R>(select(x < std::numeric_limits<R>::min(), wrapped, x).bits());
}

/// `usual` for a positive, finite x, and otherwise its logarithm.
template <class R>
LANEWISE_INLINE Number<R> with_log_limits(Number<R> usual, Number<R> x) {
  return select(x > 0, select(x < kInfinity, usual, x),
                select(equal(x, 0), Number<R>(-kInfinity), kNaN));
}

/// log(1 + f) = 2 atanh s, with s = f / (2 + f). As 2 s = f - s f, that is f - s t, in which only
/// the small term has errors.
template <class R>
struct LogSeries {
  LANEWISE_INLINE explicit LogSeries(Number<R> f)
      : s(f / (f + 2)), t(fnma(s * s, polynomial(s * s, coefficients::kLog), f)) {}

  Number<R> s, t;
};

template <class R>
LANEWISE_INLINE Number<R> log(Number<R> x) {
  const auto [n, f] = reduce_for_log(x);
  const auto [s, t] = LogSeries<R>(f);
  return with_log_limits(fma(n, kLn2.hi, fnma(s, t, f)), x);
}

/// log(1 + f) times a constant, plus a small addend.
template <class R>
LANEWISE_INLINE Number<R> scaled_log1p(Number<R> f, Constant factor, Number<R> addend) {
  const auto [s, t] = LogSeries<R>(f);
  const auto [hi, lo] = words<R>(factor);
  return fma(f, hi, fnma(s * t, hi, fma(f, lo, addend)));
}

template <class R>
LANEWISE_INLINE Number<R> log2(Number<R> x) {
  const auto [n, f] = reduce_for_log(x);
  return with_log_limits(n + scaled_log1p<R>(f, {std::numbers::log2e, 2.0355273740931033e-17}, 0),
                         x);
}

template <class R>
LANEWISE_INLINE Number<R> log10(Number<R> x) {
  const auto [n, f] = reduce_for_log(x);
  const auto [hi, lo] = words<R>({0.3010299956639812, -2.8037281277851704e-18});
  const Number<R> rest = scaled_log1p(f, {std::numbers::log10e, 1.098319650216765e-17}, n * lo);
  return with_log_limits(fma(n, hi, rest), x);
}

/// log x, with some 8 more bits than a float or 12 more than a double.
template <class R>
LANEWISE_INLINE DoubleWord<R> long_log(Number<R> x) {
  const auto [n, f] = reduce_for_log(x);
  const Number<R> inverse = 1 / (f + 2);
  const Number<R> s = f * inverse;
  const Number<R> s_error = fnma(s, f, fnma(s, 2, f)) * inverse;
  const DoubleWord<R> square = exact_product(s, s);
  const Number<R> z = square.hi;
  const DoubleWord<R> third = words<R>({2.0 / 3, 3.700743415417188e-17});
  DoubleWord<R> series = exact_sum(third.hi, z * polynomial(z, coefficients::kLongLog));
  series.lo = series.lo + third.lo;
  // The slope of 2 atanh s is 2 (1 + s² + s⁴ + ...).
  const DoubleWord<R> linear{s + s, s_error * fma(fma(z, z, z), 2, 2)};
  const auto [hi, lo] = words<R>(kLn2) * n + (linear + square * s * series);
  return {with_log_limits(hi, x), lo};
}

/// log(2^k (1 + x)), but for the sign of a zero.
template <class R>
LANEWISE_INLINE Number<R> log1p(Number<R> x, Number<R> k) {
  const Number<R> u = x + 1;
  const auto [n, f] = reduce_bits_for_log<R>(u.bits());
  const auto [s, t] = LogSeries<R>(f);
  const Number<R> correction = (x - (u - 1)) / u;  // for the rounding of u
  return with_log_limits(fma(n + k, kLn2.hi, f + fnma(s, t, correction)), u);
}

template <class R>
LANEWISE_INLINE Number<R> log1p(Number<R> x) {
  return select(equal(x, 0), x, log1p<R>(x, 0));
}

/// Beyond this, arcsinh x and arccosh x are log(2 (1 + x)), and x² might overflow.
inline constexpr double kHuge = 0x1p60;

template <class R>
LANEWISE_INLINE Number<R> arcsinh(Number<R> x) {
  const Number<R> a = abs(x);
  const Number<R> sum = fma(a, a / (1 + sqrt(fma(a, a, 1))), a);
  return times_sign(log1p(select(a > kHuge, a, sum), zero_unless(a > kHuge, Number<R>(1))), x);
}

template <class R>
LANEWISE_INLINE Number<R> arccosh(Number<R> x) {
  const Number<R> t = select(x < 1, kNaN, x - 1);
  const Number<R> sum = t + sqrt(fma(t, t, t + t));
  return log1p(select(x > kHuge, x, sum), zero_unless(x > kHuge, Number<R>(1)));
}

template <class R>
LANEWISE_INLINE Number<R> arctanh(Number<R> x) {
  const Number<R> a = select(abs(x) > 1, kNaN, abs(x));
  // 2 a / (1 - a), with the errors in its smaller term while a is small.
  return times_sign(0.5 * log1p<R>(fma(a + a, a / (1 - a), a + a), 0), x);
}

}  // namespace elementary
LANEWISE_END_SMALL
