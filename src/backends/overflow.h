// The entries of v diag(f(w)) vᴴ where w or f(w) is beyond the range of the type.
#pragma once

#include "backends/scalar_function.h"
#include "lanewise/rounding_tasks.h"

namespace lanewise {

/// f(wₖ) for an OverflowTask, or NaN outside the domain.
template <class Real>
LANEWISE_ON_ANY_DEVICE Scaled scaled_value(const ScalarFunction& f, const auto& a, const auto& w,
                                           const auto& v, Index k) {
  const double top = norm_between<Real>(w(0, 0), w(w.rows - 1, 0));
  if (!std::isinf(w(k, 0))) return f.scaled(f.admitted(w(k, 0), top), 0);
  // A fraction of the eigenvalue, from the row of a v = v w in which v has its positive peak.
  constexpr int kShift = 32;
  constexpr double kFraction = 1.0 / (1LL << kShift);
  double peak = Number(v(0, k)).re;
  for (Index i = 1; i < v.rows; ++i) peak = std::max(peak, Number(v(i, k)).re);
  double sum = 0;
  bool is_found = false;
  LANEWISE_UNROLL_IN_THREAD
  for (Index i = 0; i < v.rows; ++i) {
    if (is_found || Number(v(i, k)).re != peak) continue;
    is_found = true;
    for (Index j = 0; j < v.rows; ++j) {
      const Number entry = j < i ? Number(a(i, j)) : Number(a(j, i)).conjugated();
      sum += (Number(entry.re, j == i ? 0 : entry.im) * kFraction * Number(v(j, k))).re;
    }
  }
  return f.scaled(f.admitted(sum / peak, top * kFraction), kShift);
}

/// One infinite f(wₖ) spoils every entry of the product, since 0 ∞ is NaN.
LANEWISE_ON_ANY_DEVICE bool has_overflowed(const auto& product, const auto& w) {
  return !std::isfinite(Number(product(0, 0)).re) || std::isinf(w(0, 0)) ||
         std::isinf(w(w.rows - 1, 0));
}

/// An entry of v diag(f(w)) vᴴ, where `value(k)` is f(wₖ).
LANEWISE_ON_ANY_DEVICE Number mended(const auto& v, const auto& value, Index i, Index j) {
  Scaled re{};
  Scaled im{};
  LANEWISE_UNROLL_IN_THREAD
  for (Index k = 0; k < v.rows; ++k) {
    const Scaled f = value(k);
    if (std::isnan(f.mantissa)) return {f.mantissa, f.mantissa};
    const Number weight = Number(v(i, k)) * Number(v(j, k)).conjugated();
    re.add({weight.re * f.mantissa, f.exponent});
    im.add({weight.im * f.mantissa, f.exponent});
  }
  return {re.rounded(), im.rounded()};
}

}  // namespace lanewise
