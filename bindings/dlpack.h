// Calls on any framework's arrays, through DLPack.
#pragma once

#include <nanobind/ndarray.h>

#include "python_call.h"

namespace lanewise::bindings {

using Tensor = nb::ndarray<nb::ro>;

View view_of(const Tensor& tensor);

/// The two functions by which a framework hands over its arrays and its memory.
struct Framework {
  nb::handle to_dlpack, empty;

  [[nodiscard]] Tensor borrow(nb::handle array) const;
  /// It must not outlive this.
  [[nodiscard]] Context context(Device device, std::uintptr_t stream, bool silent) const;
};

}  // namespace lanewise::bindings
