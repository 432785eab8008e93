// What the doubles of cuBLAS and cuSOLVER share. They are compiled against the real declarations.
// They read their arguments as the documentation defines them, refuse what it refuses, and do their
// worst where it is silent. They also have each fault that the real libraries are known for.
#pragma once

#include <library_types.h>

#include "emulation/internal.h"
#include "lanewise/lanewise.h"

namespace lanewise::emulation {

inline DType dtype_from(cudaDataType type) {
  switch (type) {
    case CUDA_R_32F: return DType::float32;
    case CUDA_R_64F: return DType::float64;
    case CUDA_C_32F: return DType::complex64;
    case CUDA_C_64F: return DType::complex128;
    case CUDA_R_16F: return DType::float16;
    case CUDA_R_16BF: return DType::bfloat16;
    default: fault("cuBLAS was given an unknown type");
  }
}

/// Entry (i, j) of matrix p is at p * stride + j * leading + i.
inline View column_major(const void* data, DType dtype, Index count, Index stride, Index rows,
                         Index cols, Index leading) {
  require(reinterpret_cast<std::uintptr_t>(data) % size_of(dtype) == 0,
          "a library was given a matrix that is not aligned to its type");
  require(stride > 0 || count == 1, "a library was given a stride that is not documented to work");
  const Index span = (count - 1) * stride + (cols - 1) * leading + rows;
  require(is_device_memory(data, span * size_of(dtype)),
          "a library was given a matrix that is not in the device's memory");
  return {const_cast<void*>(data), dtype, {count, rows, cols}, {stride, 1, leading}};
}

}  // namespace lanewise::emulation
