// What each function of a MapTask does to one entry.
#pragma once

#include "backends/scalar_function.h"
#include "lanewise/map_tasks.h"

namespace lanewise {

template <class R>
LANEWISE_ON_ANY_DEVICE std::int32_t as_int32(R x) {
  return std::abs(x) < R(0x1p31) && x == std::floor(x) ? static_cast<std::int32_t>(x) : -1;
}

template <class R>
LANEWISE_ON_ANY_DEVICE R entry_value(EntryFunction function, R x, R y = 0, R z = 0) {
  using enum EntryFunction;
  switch (function) {
    case copy: return x;
    case negative: return -x;
    case abs: return std::abs(x);
    case sign: return x > 0 ? 1 : x < 0 ? -1 : std::abs(x);
    case floor: return std::floor(x);
    case rint: return std::rint(x);
    case sqrt: return std::sqrt(x);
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
    case add: return x + y;
    case subtract: return x - y;
    case multiply: return x * y;
    case divide: return x / y;
    case quotient: return x == 0 && y == 0 ? x : x / y;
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
    case mute: return y == 0 && !std::isfinite(x) ? 0 : x;
    default: return x != 0 ? y : z;
  }
}

}  // namespace lanewise
