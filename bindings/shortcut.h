// The cheapest way in for a framework's eager tensors. It declines whatever is out of the
// ordinary, which the adapter then converts, traces or refuses. See _core.pyi.
#pragma once

#include <atomic>

#include "exchange.h"
#include "python_call.h"
#include "torch_allocator.h"

namespace lanewise::bindings {

struct Shortcut {
  /// Takes the attributes of the same names.
  explicit Shortcut(nb::handle framework);

  [[nodiscard]] bool takes(nb::handle object) const;
  /// Absent unless the object is a tensor that kernels can address as it is.
  [[nodiscard]] ConstView view_of(nb::handle object) const;

  /// None, with nothing done, or else what the public function returns.
  [[nodiscard]] nb::object call(std::string_view name, const nb::tuple& operands,
                                const nb::dict& flag_values, bool return_info) const;
  /// None, or a tuple of results. It records nothing for autograd, and converts no operand.
  [[nodiscard]] nb::object run(const Held& held, const nb::tuple& operands, bool return_info,
                               bool silent) const;

  nb::tuple types, obstacles, dtypes;
  nb::object is_unusual, is_conjugated, empty, is_recording, record;
  nb::object gradient_attribute, gradient_value;
  nb::object thread_limit, is_capturing;
  std::atomic<bool> limits_threads = false;
  const Shortcut* opened_before = nullptr;
  bool openmp = false;
  Exchange exchange;
  std::optional<TorchAllocator> torch_allocator;
};

}  // namespace lanewise::bindings
