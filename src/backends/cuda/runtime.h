// The runtime that the back end is built for, under CUDA's names, and what follows from it.
#pragma once

#include <string_view>

#include "lanewise/view.h"

#ifdef LANEWISE_HIP
#include <hip/hip_runtime_api.h>

#define cudaDevAttrMaxSharedMemoryPerBlockOptin hipDeviceAttributeMaxSharedMemoryPerBlock
#define cudaDeviceGetAttribute hipDeviceGetAttribute
#define cudaDeviceAttr hipDeviceAttribute_t
#define cudaError_t hipError_t
#define cudaErrorMemoryAllocation hipErrorOutOfMemory
#define cudaFree hipFree
#define cudaFreeAsync hipFreeAsync
#define cudaGetDevice hipGetDevice
#define cudaGetErrorString hipGetErrorString
#define cudaGetLastError hipGetLastError
#define cudaMalloc hipMalloc
#define cudaMallocAsync hipMallocAsync
#define cudaMemcpyAsync hipMemcpyAsync
#define cudaMemcpyDeviceToHost hipMemcpyDeviceToHost
#define cudaSetDevice hipSetDevice
#define cudaStream_t hipStream_t
#define cudaStreamCaptureMode hipStreamCaptureMode
#define cudaStreamCaptureModeRelaxed hipStreamCaptureModeRelaxed
#define cudaStreamCaptureStatus hipStreamCaptureStatus
#define cudaStreamCaptureStatusNone hipStreamCaptureStatusNone
#define cudaStreamIsCapturing hipStreamIsCapturing
#define cudaStreamSynchronize hipStreamSynchronize
#define cudaSuccess hipSuccess
#define cudaThreadExchangeStreamCaptureMode hipThreadExchangeStreamCaptureMode
#else
#include <cuda_runtime_api.h>
#endif

namespace lanewise::gpu {

#ifdef LANEWISE_HIP
inline constexpr std::string_view kRuntime = "hip";
inline constexpr DeviceKind kDeviceKind = DeviceKind::rocm;
#else
inline constexpr std::string_view kRuntime = "cuda";
inline constexpr DeviceKind kDeviceKind = DeviceKind::cuda;
#endif

/// Whether the kernels are being compiled at run time, with their sizes as constants.
inline constexpr bool kIsExact = false;

// The emulation defines this alone, to run the kernels as they are built for AMD.
#ifdef LANEWISE_AMD
inline constexpr int kWarp = 64;
inline constexpr bool kHasVendor = false;
#else
inline constexpr int kWarp = 32;
inline constexpr bool kHasVendor = true;
#endif

}  // namespace lanewise::gpu
