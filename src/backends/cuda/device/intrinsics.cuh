// Each vendor's spelling of barriers, shuffles, copies and the half types.
//
// Warp-wide calls name every lane. So all must make them, whatever their data.
#pragma once

#include <cstdint>

#include "backends/cuda/runtime.h"

#ifdef LANEWISE_HIP
#include <hip/hip_runtime.h>
// After the runtime's header, which they need.
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>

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

__device__ inline std::uint16_t bfloat16_bits(float value) { return hip_bfloat16(value).data; }

}  // namespace lanewise::gpu

#else
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>
#include <cuda_runtime.h>

#define LANEWISE_GRID_CONSTANT __grid_constant__
#if !defined(LANEWISE_AMD) && (!defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800)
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

/// Starts a copy to shared memory that passes through no register, so that a thread can have a
/// whole tile's worth in flight. Both pointers must be aligned to the size of T.
template <class T>
__device__ void start_copy(T* shared, const T* global) {
  __pipeline_memcpy_async(shared, global, sizeof(T));
}

/// The calling thread's own.
__device__ inline void wait_for_copies() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
}

__device__ inline std::uint16_t bfloat16_bits(float value) {
  return __bfloat16_as_ushort(__float2bfloat16_rn(value));
}

}  // namespace lanewise::gpu
#endif
