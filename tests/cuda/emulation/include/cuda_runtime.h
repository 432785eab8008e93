// Stands in for the toolkit's header, so that the host compiler takes the kernels as they are.
// The types and the runtime's declarations are still the toolkit's own.
#pragma once

#include <cuda_runtime_api.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <numbers>
#include <typeinfo>

// NOLINTBEGIN(bugprone-reserved-identifier)
#undef __launch_bounds__
#define __launch_bounds__(...)

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim;

namespace lanewise::emulation {

enum class Exchange : std::uint8_t { barrier, from_lane, from_xor, any, largest };

/// Waits for the warp. Its return address tells where in the kernel each lane is waiting.
[[gnu::noinline]] unsigned exchange(Exchange kind, unsigned mask, unsigned value, int lane,
                                    int width);

cudaError_t allow_shared_bytes(const void* kernel, cudaFuncAttribute attribute, int bytes);
cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, const char* name,
                   std::function<void()> thread);

/// Adds a kernel to `unlaunched_kernels`, and returns its name.
const char* declare_kernel(const std::type_info& argument);
template <class Argument>
inline const char* const kKernelName = declare_kernel(typeid(Argument));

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

inline unsigned __umulhi(unsigned a, unsigned b) {
  return static_cast<unsigned>(std::uint64_t{a} * b >> 32U);
}
// NOLINTEND(bugprone-reserved-identifier)

/// As far out as the hardware's estimate may be.
inline float rsqrtf(float x) {
  return std::nextafter(std::nextafter(1 / std::sqrt(x), 0.0F), 0.0F);
}
inline double rsqrt(double x) {
  return static_cast<double>(1 / std::sqrt(static_cast<long double>(x)));
}

inline void sincospi(double half_turns, double* sine, double* cosine) {
  const long double angle = std::numbers::pi_v<long double> * std::remainder(half_turns, 2);
  *sine = static_cast<double>(std::sin(angle));
  *cosine = static_cast<double>(std::cos(angle));
}

/// Emulated threads take turns, so anything is atomic.
inline void atomicOr(int* word, int bits) { *word |= bits; }

template <class Argument>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Argument), cudaFuncAttribute attribute, int value) {
  return lanewise::emulation::allow_shared_bytes(reinterpret_cast<const void*>(kernel), attribute,
                                                 value);
}

template <class Argument>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Argument),
                               const Argument& argument) {
  static_assert(std::is_trivially_copyable_v<Argument> && sizeof(Argument) <= 4096);
  return lanewise::emulation::launch(*config, reinterpret_cast<const void*>(kernel),
                                     lanewise::emulation::kKernelName<Argument>,
                                     [kernel, argument] { kernel(argument); });
}
