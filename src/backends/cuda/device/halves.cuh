// The two half types, as memory holds them.
#pragma once

#include "backends/cuda/device/simt.cuh"

namespace lanewise::gpu {

struct Float16 {
#ifdef __CUDACC__
  __device__ explicit Float16(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ explicit operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
#else
  __device__ explicit Float16(float x) : bits(same_bits<unsigned short>(_Float16(x))) {}
  __device__ explicit operator float() const { return same_bits<_Float16>(bits); }
#endif
  Float16() = default;

  unsigned short bits;
};

struct BFloat16 {
  /// To the nearest, and at a tie to the even one.
  __device__ explicit BFloat16(float x) {
    const auto all = same_bits<unsigned>(x);
    bits = x != x ? 0x7FC0U : (all + 0x7FFFU + (all >> 16U & 1U)) >> 16U;
  }
  __device__ explicit operator float() const { return same_bits<float>(unsigned{bits} << 16U); }
  BFloat16() = default;

  unsigned short bits;
};

}  // namespace lanewise::gpu
