// What NVRTC knows without any include, for generated kernels under the host compiler. It includes
// next to nothing, since a test may compile a hundred of them.
#pragma once

#define __device__
#define __global__
#define __shared__
#define __launch_bounds__(...)

struct uint3 {
  unsigned x, y, z;
};
extern uint3 threadIdx, blockIdx;

extern "C" void lanewise_emulated_sync_warp(unsigned mask);
#define __syncwarp lanewise_emulated_sync_warp
#define memcpy __builtin_memcpy

inline void atomicOr(int* word, int bits) { *word |= bits; }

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
SAME(tanh)
    // clang-format on

    inline bool isinf(double x) {
  return __builtin_isinf(x);
}
inline bool isnan(double x) { return __builtin_isnan(x); }
