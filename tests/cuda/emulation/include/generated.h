// What NVRTC knows without any include, for the texts that its double gives the host compiler.
#pragma once

#define __device__
#define __host__
#define __global__
#define __shared__
#define __forceinline__ inline __attribute__((always_inline))
#define memcpy __builtin_memcpy

struct uint3 {
  unsigned x, y, z;
};

#include "built_in.h"

#define OVERLOADS(name, builtin)               \
  template <class... Rest>                     \
  float name(float x, Rest... rest) {          \
    return __builtin_##builtin##f(x, rest...); \
  }                                            \
  template <class... Rest>                     \
  double name(double x, Rest... rest) {        \
    return __builtin_##builtin(x, rest...);    \
  }
#define SAME(name) OVERLOADS(name, name)
// clang-format off
OVERLOADS(abs, fabs) SAME(fabs) SAME(acos) SAME(acosh) SAME(asin) SAME(asinh) SAME(atan) SAME(atan2)
SAME(atanh) SAME(cbrt) SAME(copysign) SAME(cos) SAME(cosh) SAME(erf) SAME(erfc) SAME(exp) SAME(expm1)
SAME(floor) SAME(fma) SAME(fmod) SAME(hypot) SAME(ldexp) SAME(lgamma) SAME(log) SAME(log10) SAME(log1p)
SAME(log2) SAME(logb) SAME(nextafter) SAME(pow) SAME(rint) SAME(sin) SAME(sinh) SAME(sqrt) SAME(tan)
SAME(tanh) SAME(exp2) SAME(fmax) SAME(fmin) SAME(frexp) SAME(scalbn) SAME(trunc)

inline int abs(int x) { return __builtin_abs(x); }
inline int ilogb(double x) { return __builtin_ilogb(x); }
inline bool isfinite(double x) { return __builtin_isfinite(x); }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline bool isnan(double x) { return __builtin_isnan(x); }
// clang-format on
