// The error functions, and the logarithm of the gamma function.
#pragma once

#include "small/elementary/exponential.h"
#include "small/elementary/logarithm.h"

LANEWISE_BEGIN_SMALL
namespace elementary {

/// For a ≥ 0. (1 + 2 a) exp(a²) erfc a stays between 1 and 1.3.
template <class R>
LANEWISE_INLINE Number<R> positive_erfc(Number<R> a) {
  const auto [hi, lo] = exact_product(-a, a);
  const Number<R> gaussian = exp(hi, lo);
  const Number<R> u = a / (a + 3);
  return fma(gaussian, u * polynomial(fms(u, 2, 1), coefficients::kErfc), gaussian) / fma(a, 2, 1);
}

template <class R>
LANEWISE_INLINE Number<R> erfc(Number<R> x) {
  const Number<R> tail = positive_erfc(at_most(abs(x), 30));
  return select(x < 0, 2 - tail, tail);
}

template <class R>
LANEWISE_INLINE Number<R> erf(Number<R> x) {
  const Number<R> a = at_most(abs(x), 6);
  const Number<R> near_zero = fma(a, polynomial(a * a, coefficients::kErf), a);
  return times_sign(select(a < 1, near_zero, 1 - positive_erfc(a)), x);
}

/// From 1 to 3, a polynomial with the zeros at 1 and 2 as factors. Below, log Γ(x + 1) - log x, and
/// above, Stirling's series. Both of those cancel, so they take the long logarithm.
template <class R>
LANEWISE_INLINE Number<R> gammaln(Number<R> x) {
  const auto [hi, lo] = long_log(x);
  const Number<R> t = x - select(x < 1, Number<R>(1), 2);
  const Number<R> zeros = fma(t, select(x < 1, x, x - 1), 0);  // never -0
  const Number<R> middle = fma(zeros, polynomial(t, coefficients::kLogGamma), zeros * 0.5);

  const Number<R> u = 1 / x;
  constexpr double kConstant = 0.4189385332046727;  // (log(2π) - 1) / 2
  const Number<R> rest = fma(u, polynomial(u * u, coefficients::kStirling), kConstant);
  const Number<R> large = fma(x - 0.5, hi - 1, fma(x - 0.5, lo, rest));

  const Number<R> value = select(x < 1, middle - lo - hi, select(x < 3, middle, large));
  return or_library(select(abs(x) < kInfinity, value, abs(x)), hn::And(x<0, x> - kInfinity),
                    EntryFunction::gammaln, x, x);
}

}  // namespace elementary
LANEWISE_END_SMALL
