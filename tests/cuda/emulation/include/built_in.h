// What a GPU's compiler has built in, for kernels under the host's. It includes nothing, since a
// test may compile hundreds of them.
#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier)
#undef __launch_bounds__
#define __launch_bounds__(...)

extern uint3 threadIdx, blockIdx, blockDim;

namespace lanewise::emulation {

enum class Exchange : unsigned char { barrier, from_lane, from_xor, any, largest };

/// Waits for the warp. Its return address tells where in the kernel each lane is waiting.
[[gnu::noinline]] unsigned exchange(Exchange kind, unsigned mask, unsigned value, int lane,
                                    int width);

/// A copy lands only when its thread waits for it.
void start_copy(void* shared, const void* global, unsigned size);

}  // namespace lanewise::emulation

[[gnu::noinline]] void __syncthreads();

__forceinline__ void __syncwarp(unsigned mask) {
  exchange(lanewise::emulation::Exchange::barrier, mask, 0, 0, 1);
}
__forceinline__ unsigned __shfl_sync(unsigned mask, unsigned value, int lane, int width) {
  return exchange(lanewise::emulation::Exchange::from_lane, mask, value, lane, width);
}
__forceinline__ unsigned __shfl_xor_sync(unsigned mask, unsigned value, int distance, int width) {
  return exchange(lanewise::emulation::Exchange::from_xor, mask, value, distance, width);
}
__forceinline__ unsigned __any_sync(unsigned mask, bool holds) {
  return exchange(lanewise::emulation::Exchange::any, mask, holds ? 1 : 0, 0, 1);
}
__forceinline__ unsigned __reduce_max_sync(unsigned mask, unsigned value) {
  return exchange(lanewise::emulation::Exchange::largest, mask, value, 0, 1);
}
__forceinline__ int __reduce_max_sync(unsigned mask, int value) {
  constexpr unsigned kSign = 1U << 31U;
  return static_cast<int>(__reduce_max_sync(mask, static_cast<unsigned>(value) ^ kSign) ^ kSign);
}

inline unsigned __umulhi(unsigned a, unsigned b) {
  return static_cast<unsigned>(1ULL * a * b >> 32U);
}
// NOLINTEND(bugprone-reserved-identifier)

/// As far out as the hardware's estimate may be.
inline float rsqrtf(float x) {
  return __builtin_nextafterf(__builtin_nextafterf(1 / __builtin_sqrtf(x), 0), 0);
}
inline double rsqrt(double x) { return static_cast<double>(1 / __builtin_sqrtl(x)); }

inline void sincospi(double half_turns, double* sine, double* cosine) {
  const long double angle = __builtin_acosl(-1) * __builtin_remainder(half_turns, 2);
  *sine = static_cast<double>(__builtin_sinl(angle));
  *cosine = static_cast<double>(__builtin_cosl(angle));
}

/// Emulated threads take turns, so anything is atomic.
inline void atomicOr(int* word, int bits) { *word |= bits; }

// In place of the PTX of device/intrinsics.cuh.
namespace lanewise::gpu {

template <class T>
void start_copy(T* shared, const T* global) {
  emulation::start_copy(shared, global, sizeof(T));
}
void wait_for_copies();

/// It is the worse of the two neighbours, unless one is exact.
inline float reciprocal_estimate(float x) {
  const float nearest = 1 / x;
  const double exact = 1.0 / x;
  if (nearest == exact) return nearest;
  return __builtin_nextafterf(nearest, nearest < exact ? __builtin_inff() : -__builtin_inff());
}

}  // namespace lanewise::gpu
