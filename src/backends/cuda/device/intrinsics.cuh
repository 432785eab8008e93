// Each vendor's spelling of barriers, shuffles and copies. It needs none of their headers but the
// one that their run-time compilers have built in.
//
// Warp-wide calls name every lane. So all must make them, whatever their data.
#pragma once

#include "backends/cuda/runtime.h"

#ifdef __HIP__
#include <hip/hip_runtime.h>

#define LANEWISE_GRID_CONSTANT

namespace lanewise::gpu {

/// A wavefront runs in step, so only the order of its accesses needs fixing.
__device__ __forceinline__ void sync_warp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
__device__ inline bool any_in_warp(bool holds) { return __any(holds) != 0; }
__device__ inline unsigned shuffle(unsigned word, int lane, int width) {
  return __shfl(word, lane, width);
}
__device__ inline unsigned shuffle_xor(unsigned word, int distance) {
  return __shfl_xor(word, distance, kWarp);
}

template <class T>
__device__ void start_copy(T* shared, const T* global) {
  *shared = *global;
}
__device__ inline void wait_for_copies() {}

__device__ inline float reciprocal_estimate(float x) { return __builtin_amdgcn_rcpf(x); }

}  // namespace lanewise::gpu

#else
#include <cuda_runtime.h>

#define LANEWISE_GRID_CONSTANT __grid_constant__
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
#define LANEWISE_REDUCES_IN_ONE_STEP
#endif

namespace lanewise::gpu {

inline constexpr unsigned kAllLanes = 0xFFFFFFFFU;

__device__ __forceinline__ void sync_warp() { __syncwarp(kAllLanes); }
__device__ inline bool any_in_warp(bool holds) { return __any_sync(kAllLanes, holds) != 0; }
__device__ inline unsigned shuffle(unsigned word, int lane, int width) {
  return __shfl_sync(kAllLanes, word, lane, width);
}
__device__ inline unsigned shuffle_xor(unsigned word, int distance) {
  return __shfl_xor_sync(kAllLanes, word, distance, kWarp);
}

#ifdef __CUDACC__  // the emulation has its own of these

/// Starts a copy to shared memory that passes through no register, so that a thread can have a
/// whole tile's worth in flight. Both pointers must be aligned to the size of T.
template <class T>
__device__ void start_copy(T* shared, const T* global) {
#if __CUDA_ARCH__ >= 800
  const auto to = static_cast<unsigned>(__cvta_generic_to_shared(shared));
  if constexpr (sizeof(T) == 16) {  // only these can bypass the first cache
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(global) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(global), "n"(sizeof(T))
                 : "memory");
  }
#else
  *shared = *global;
#endif
}

/// The calling thread's own.
__device__ inline void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

/// To within an ulp, if it and x are normal.
__device__ inline float reciprocal_estimate(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

#endif

}  // namespace lanewise::gpu
#endif
