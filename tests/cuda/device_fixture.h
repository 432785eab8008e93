// Plain arrays on the device, for the tests that are about CUDA and not about arithmetic.
#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "backends/cuda/queue.h"
#include "support/matrix.h"
#include "tunings.h"

namespace lanewise::test {

inline constexpr Device kGpu{DeviceKind::cuda, 0};

// Defined by the executable. On a GPU neither does anything.
void reset_device();
/// Lets an emulation skip the blocks in the middle of each grid.
void run_only_the_ends_of_grids();

class DeviceTest : public testing::Test {
 public:
  DeviceTest() {
    standard_backend();
    reset_device();
  }
  ~DeviceTest() override { reset_device(); }
};

struct Method {
  const Backend* backend;
  Index n;
};

/// The thread tier, the warp tier in part of a warp and in all of it, the blocked algorithms over
/// cuBLAS, and cuSOLVER.
inline std::vector<Method> every_method() {
  return {{&standard_backend(), 3},
          {&standard_backend(), 12},
          {&standard_backend(), 35},
          {&blocked_backend(), 19},
          {&vendor_backend(), 19}};
}

class SideStream {
 public:
  SideStream() { gpu::check(cudaStreamCreate(&stream_), "cudaStreamCreate"); }
  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;
  ~SideStream() { cudaStreamDestroy(stream_); }

  [[nodiscard]] cudaStream_t get() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

template <class T>
std::vector<T> scaled_identities(const std::vector<T>& scales, Index n) {
  std::vector<T> values(scales.size() * n * n);
  for (std::size_t p = 0; p < scales.size(); ++p) {
    for (Index i = 0; i < n; ++i) values[(p * n + i) * n + i] = scales[p];
  }
  return values;
}

template <class T>
Array on_device(const std::vector<T>& values, const Shape& shape) {
  Array array(dtype_of<T>, shape, kGpu);
  upload(values.data(), array.data(), values.size() * sizeof(T));
  return array;
}

/// Of a contiguous view, once the context's stream has got there.
template <class T>
std::vector<T> on_host(const ConstView& view, const Context& context = {}) {
  std::vector<T> values(view.size());
  standard_backend().download(view.data(), values.data(), values.size() * sizeof(T), view.device(),
                              context);
  return values;
}

}  // namespace lanewise::test
