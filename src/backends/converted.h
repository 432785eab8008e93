// Conversion between numbers. Generated GPU kernels hold this text: see cuda/codegen/standard.cuh.
#pragma once

#include <concepts>
#include <limits>

#include "backends/number.h"

namespace lanewise {

/// As NumPy converts on x86-64: a real that is out of range, or NaN, becomes the least integer.
template <class To, class From>
LANEWISE_ON_ANY_DEVICE To converted(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::same_as<To, bool>) {
    constexpr To kLeast = std::numeric_limits<To>::min();
    return x >= static_cast<From>(kLeast) && x < -static_cast<From>(kLeast) ? static_cast<To>(x)
                                                                            : kLeast;
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace lanewise
