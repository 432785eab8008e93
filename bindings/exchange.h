// DLPack's C exchange table, by which a framework shows a tensor without making a Python object.
#pragma once

#include <nanobind/ndarray.h>

#include <optional>

#include "lanewise/view.h"

namespace lanewise::bindings {

std::optional<DType> dtype_from(nanobind::dlpack::dtype held);

class Exchange {
 public:
  /// Throws `TypeError` if the tensors of this type offer no table of version 1.
  explicit Exchange(nanobind::handle type);

  /// Absent unless the tensor is dense memory that kernels can address. It lasts as long as the
  /// tensor keeps that memory.
  [[nodiscard]] View view_of(nanobind::handle tensor) const;

  /// The stream that the framework queues this thread's work on.
  [[nodiscard]] void* current_stream(Device device) const;

 private:
  struct Table;
  const Table* table_;
};

}  // namespace lanewise::bindings
