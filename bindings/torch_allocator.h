// Makes tensors through PyTorch's stable C ABI, at a third of the cost of `torch.empty`. The
// functions are looked up in the library that is loaded, so building needs no PyTorch.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "lanewise/view.h"

namespace lanewise::bindings {

class TorchAllocator {
 public:
  /// Absent before PyTorch 2.14, whose ABI could not make a Python object.
  static std::optional<TorchAllocator> find(const char* library);

  /// Contiguous. Null if PyTorch failed, with no Python error set.
  [[nodiscard]] nanobind::object empty(const Shape& shape, DType dtype, Device device) const;

 private:
  using Code = std::int32_t;

  Code (*empty_strided_)(Index rank, const Index* shape, const Index* strides, Code dtype,
                         Code device, Code index, void** tensor) = nullptr;
  Code (*to_python_)(void* tensor, void* type, void** object) = nullptr;
  Code (*release_)(void* tensor) = nullptr;
  std::array<Code, kDTypeCount> dtypes_{};
  Code cpu_ = 0, gpu_ = 0;  // PyTorch calls either kind of GPU "cuda"
};

}  // namespace lanewise::bindings
