// A `Number` from and to the host's element types.
#pragma once

#include <complex>

#include "backends/number.h"

namespace lanewise {

inline double widened(double x) { return x; }
template <class Real>
Number widened(std::complex<Real> z) {
  return {z.real(), z.imag()};
}
template <class T>
T narrowed(Number z) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(z.re);
  } else {
    return T(std::complex(z.re, z.im));
  }
}

}  // namespace lanewise
