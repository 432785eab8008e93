// exp, expm1 and the hyperbolic functions.
#pragma once

#include "small/elementary/number.h"

LANEWISE_BEGIN_SMALL
namespace elementary {

/// x = n log 2 + r, with |r| ≤ log(2) / 2 unless exp x overflows.
template <class R>
struct ExpReduction {
  Bits<R> biased;  ///< n + bias, in the lowest bits
  Number<R> r;
};

/// For n + bias ≥ 0. Only n is capped, so r carries NaN and overflow, whatever Min makes of NaN.
template <class R>
LANEWISE_INLINE ExpReduction<R> reduce_for_exp(Number<R> x, int bias, Number<R> capped) {
  const Number<R> shifted = fma(capped, std::numbers::log2e, kShifter<R> + bias);
  const Number<R> n = shifted - (kShifter<R> + bias);
  const DoubleWord<R> ln2 = words<R>(kLn2);
  return {shifted.bits(), fnma(n, ln2.lo, fnma(n, ln2.hi, x))};
}

/// 2^kExponent exp(x + tail), for at most one small tail.
template <int kExponent = 0, class R, class... Tail>
LANEWISE_INLINE Number<R> exp(Number<R> x, Tail... tail) {
  constexpr double kUnderflow = -(kBias<R> + kFractionBits<R> + kExponent) * kLn2.hi;
  constexpr int kBiases = 2 * kBias<R> + kExponent;
  // 2^n is two factors, to reach the subnormals. For an underflow both are made 0, since a product
  // that underflows is slow on some processors.
  x = select(x < kUnderflow, -kBiases * kLn2.hi, x);
  const auto [biased, rest] = reduce_for_exp<R>(x, kBiases, hn::Min(x.v, reals<R>(kBias<R>)));
  const Number<R> r = (rest + ... + tail);
  const Bits<R> half = hn::ShiftRight<1>(biased);
  return fma(fma(polynomial(r, coefficients::kExp), r, 1), r, 1) * power_of_two<R>(half) *
         power_of_two<R>(hn::Sub(biased, half));
}

/// 2^n (exp r - 1) + (2^n - 1), for |x| ≤ 64.
template <class R>
LANEWISE_INLINE Number<R> moderate_expm1(Number<R> x) {
  const auto [biased, r] = reduce_for_exp(x, kBias<R>, x);
  const Number<R> scale = power_of_two<R>(biased);
  return fma(scale, fma(r * r, polynomial(r, coefficients::kExp), r), scale - 1);
}

/// As `moderate_expm1`, but halved and then doubled, since 2^n overflows before the result does.
template <class R>
LANEWISE_INLINE Number<R> expm1(Number<R> x) {
  const Number<R> bounded = select(x < -64, -64, x);
  const auto [biased, r] = reduce_for_exp<R>(
      bounded, kBias<R> - 1, hn::Min(bounded.v, reals<R>((kBias<R> + 1) * kLn2.hi)));
  const Number<R> scale = power_of_two<R>(biased);
  const Number<R> half = fma(scale, fma(r * r, polynomial(r, coefficients::kExp), r), scale - 0.5);
  return select(abs(x) < 0x1p-60, x, half + half);
}

template <class R>
LANEWISE_INLINE Number<R> sinh(Number<R> x) {
  const Number<R> a = abs(x);
  const Number<R> half = exp<-1>(a);
  return times_sign(select(a < 1, odd_polynomial(a, coefficients::kSinh), half - 0.25 / half), x);
}

template <class R>
LANEWISE_INLINE Number<R> cosh(Number<R> x) {
  const Number<R> half = exp<-1>(abs(x));
  return half + 0.25 / half;
}

template <class R>
LANEWISE_INLINE Number<R> tanh(Number<R> x) {
  const Number<R> a = at_most(abs(x), 20);
  const Number<R> e = moderate_expm1(a + a);
  return times_sign(e / (e + 2), x);
}

}  // namespace elementary
LANEWISE_END_SMALL
