// For logic that every back end shares, whatever its element types.
//
// Such logic takes each matrix as "entries": an object with `rows` that is false if the
// operand is absent, is called with a row and a column for a double or a Number, and has
// `set(i, j, Number)`.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "lanewise/dims.h"

#if defined(LANEWISE_DEVICE)  // in a text that is compiled at run time
#define LANEWISE_ON_ANY_DEVICE LANEWISE_DEVICE
#elif defined(__CUDACC__) || defined(__HIP__)
#define LANEWISE_ON_ANY_DEVICE __host__ __device__
#else
#define LANEWISE_ON_ANY_DEVICE
#endif

/// Before a loop that a generated kernel must unroll, or its arrays could not be in registers.
#ifdef LANEWISE_DEVICE
#define LANEWISE_UNROLL_IN_THREAD _Pragma("unroll")
#else
#define LANEWISE_UNROLL_IN_THREAD
#endif

namespace lanewise {

/// A complex number that GPUs take too.
struct Number {
  double re, im;

  // NOLINTNEXTLINE(*-explicit-*)
  LANEWISE_ON_ANY_DEVICE Number(double x = 0, double y = 0) : re(x), im(y) {}

  [[nodiscard]] LANEWISE_ON_ANY_DEVICE Number conjugated() const { return {re, 0 - im}; }
  [[nodiscard]] LANEWISE_ON_ANY_DEVICE double abs1() const { return std::abs(re) + std::abs(im); }
  [[nodiscard]] LANEWISE_ON_ANY_DEVICE double squared() const { return re * re + im * im; }

  LANEWISE_ON_ANY_DEVICE Number operator+(Number z) const { return {re + z.re, im + z.im}; }
  LANEWISE_ON_ANY_DEVICE Number operator*(double x) const { return {re * x, im * x}; }
  LANEWISE_ON_ANY_DEVICE Number operator/(double x) const { return {re / x, im / x}; }
  LANEWISE_ON_ANY_DEVICE Number operator*(Number z) const {
    return {re * z.re - im * z.im, re * z.im + im * z.re};
  }
};

/// The largest modulus among sorted values with these ends, within the normal range.
template <class Real>
LANEWISE_ON_ANY_DEVICE double norm_between(Real first, Real last) {
  using Limits = std::numeric_limits<Real>;
  return std::clamp(std::max(std::abs(first), std::abs(last)), Limits::min(), Limits::max());
}

LANEWISE_ON_ANY_DEVICE Index count_nonzero(const auto& x, Index j) {
  Index nonzero = 0;
  for (Index i = 0; x && i < x.rows; ++i) nonzero += Number(x(i, j)).abs1() == 0 ? 0 : 1;
  return nonzero;
}

/// Of column j, or zero if x is absent. NaN counts as infinity.
LANEWISE_ON_ANY_DEVICE double largest_entry(const auto& x, Index j) {
  double largest = 0;
  for (Index i = 0; x && i < x.rows; ++i) {
    const double size = Number(x(i, j)).abs1();
    largest = std::isnan(size) ? std::numeric_limits<double>::infinity() : std::max(largest, size);
  }
  return largest;
}

}  // namespace lanewise
