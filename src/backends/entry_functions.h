// What each function of a MapTask does to one entry. Generated GPU kernels hold this text, so it
// may use only what cuda/codegen/standard.cuh has of the standard library.
#pragma once

#include <cmath>

#include "backends/any_element.h"
#include "lanewise/map_tasks.h"

namespace lanewise {

/// Integers wrap round, and a division by zero gives 0, as in NumPy.
template <std::same_as<std::int64_t> Integer>
LANEWISE_ON_ANY_DEVICE Integer entry_value(EntryFunction function, Integer x, Integer y = 0,
                                           Integer z = 0) {
  using enum EntryFunction;
  const auto a = static_cast<std::uint64_t>(x);
  const auto b = static_cast<std::uint64_t>(y);
  const auto wrapped = [](std::uint64_t bits) { return static_cast<std::int64_t>(bits); };
  const auto rounds_down = [&] { return x % y != 0 && (x < 0) != (y < 0); };
  switch (function) {
    case negative: return wrapped(0 - a);
    case abs: return x < 0 ? wrapped(0 - a) : x;
    case sign: return x > 0 ? 1 : x < 0 ? -1 : 0;
    case add: return wrapped(a + b);
    case subtract: return wrapped(a - b);
    case multiply: return wrapped(a * b);
    case remainder: return y == 0 || y == -1 ? 0 : x % y + (rounds_down() ? y : 0);
    case floor_divide: return y == 0 || y == -1 ? wrapped(a * b) : x / y - (rounds_down() ? 1 : 0);
    case minimum: return x < y ? x : y;
    case maximum: return x > y ? x : y;
    case less: return x < y ? 1 : 0;
    case less_equal: return x <= y ? 1 : 0;
    case equal: return x == y ? 1 : 0;
    case bitwise_and: return x & y;
    case bitwise_or: return x | y;
    case bitwise_xor: return x ^ y;
    case left_shift: return b < 64 ? wrapped(a << b) : 0;
    case right_shift: return x >> (b < 64 ? b : 63);
    case where: return x != 0 ? y : z;
    default: return x;
  }
}

/// The quotient that goes with Python's remainder. The floor of x / y could be one too large.
template <class R>
LANEWISE_ON_ANY_DEVICE R floor_quotient(R x, R y) {
  if (y == 0) return x / y;
  const R rest = std::fmod(x, y);
  const R quotient = (x - rest) / y - (rest != 0 && (rest < 0) != (y < 0) ? 1 : 0);
  return quotient == 0 ? std::copysign(R{0}, x / y) : std::rint(quotient);
}

/// `std::lgamma` writes the sign to a global variable, for which threads would race.
template <class R>
LANEWISE_ON_ANY_DEVICE R log_gamma(R x) {
#if defined(__GLIBC__) && !defined(__CUDA_ARCH__) && !defined(__HIP_DEVICE_COMPILE__)
  int sign = 0;
  return static_cast<R>(lgamma_r(x, &sign));
#else
  return std::lgamma(x);
#endif
}

template <std::floating_point R>
LANEWISE_ON_ANY_DEVICE R entry_value(EntryFunction function, R x, R y = 0, R z = 0) {
  using enum EntryFunction;
  switch (function) {
    case copy: return x;
    case negative: return -x;
    case abs: return std::abs(x);
    case sign: return x > 0 ? 1 : x < 0 ? -1 : std::abs(x);
    case floor: return std::floor(x);
    case rint: return std::rint(x);
    case sqrt:
    case root: return std::sqrt(x);
    case cbrt: return std::cbrt(x);
    case exp: return std::exp(x);
    case expm1: return std::expm1(x);
    case log: return std::log(x);
    case log2: return std::log2(x);
    case log10: return std::log10(x);
    case log1p: return std::log1p(x);
    case sin: return std::sin(x);
    case cos: return std::cos(x);
    case tan: return std::tan(x);
    case arcsin: return std::asin(x);
    case arccos: return std::acos(x);
    case arctan: return std::atan(x);
    case sinh: return std::sinh(x);
    case cosh: return std::cosh(x);
    case tanh: return std::tanh(x);
    case arcsinh: return std::asinh(x);
    case arccosh: return std::acosh(x);
    case arctanh: return std::atanh(x);
    case erf: return std::erf(x);
    case erfc: return std::erfc(x);
    case gammaln: return log_gamma(x);
    case add: return x + y;
    case subtract: return x - y;
    case multiply: return x * y;
    case divide: return x / y;
    case direction: return y == 0 ? 0 : std::isinf(x) ? std::copysign(R{1}, x) : x / y;
    case floor_divide: return floor_quotient(x, y);
    case remainder: {
      const R rest = std::fmod(x, y);
      return rest == 0 ? std::copysign(rest, y) : (rest < 0) != (y < 0) ? rest + y : rest;
    }
    case power: return std::pow(x, y);
    case arctan2: return std::atan2(x, y);
    case hypot: return std::hypot(x, y);
    case copysign: return std::copysign(x, y);
    case minimum: return x < y || std::isnan(x) ? x : y;
    case maximum: return x > y || std::isnan(x) ? x : y;
    case less: return x < y ? 1 : 0;
    case less_equal: return x <= y ? 1 : 0;
    case equal: return x == y ? 1 : 0;
    case nextafter: return std::nextafter(x, y);
    default: return x != 0 ? y : z;
  }
}

}  // namespace lanewise
