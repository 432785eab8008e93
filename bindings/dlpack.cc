// Calls on any framework's arrays, through DLPack.
#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "core/message.h"
#include "core/openmp.h"
#include "exchange.h"
#include "module.h"
#include "python_call.h"

namespace lanewise::bindings {
namespace {

using Tensor = nb::ndarray<nb::ro>;

DType dtype_held(nb::dlpack::dtype held) {
  if (const auto dtype = dtype_from(held)) return *dtype;
  throw TypeError(message("lanewise: no kernel takes DLPack's type ", int{held.code}, " of ",
                          int{held.bits}, " bits"));
}

Device device_of(const Tensor& tensor) {
  switch (tensor.device_type()) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
    case nb::device::rocm_host::value: return {};
    case nb::device::cuda_managed::value: return {DeviceKind::cuda, tensor.device_id()};
    default: return {static_cast<DeviceKind>(tensor.device_type()), tensor.device_id()};
  }
}

View view_of(const Tensor& tensor) {
  const DType dtype = dtype_held(tensor.dtype());
  const Index size = size_of(dtype);
  Shape shape;
  Strides strides;
  for (std::size_t axis = 0; axis < tensor.ndim(); ++axis) {
    shape.push_back(static_cast<Index>(tensor.shape(axis)));
    // Through bytes and back, since CuPy up to 14 divides a negative stride as if it had no sign.
    const auto bytes = static_cast<std::uint64_t>(tensor.stride(axis)) * size;
    strides.push_back(static_cast<Index>(bytes) / size);
  }
  // Only results and `out` are ever written.
  return {const_cast<void*>(tensor.data()), dtype, shape, strides, device_of(tensor)};
}

nb::object run_dlpack(const Held& held, const nb::tuple& operands, nb::handle out, bool return_info,
                      bool silent, nb::handle to_dlpack, nb::handle empty, std::uintptr_t stream,
                      const std::vector<bool>& conjugated, bool openmp) {
  const auto borrow = [&](nb::handle array) { return nb::cast<Tensor>(to_dlpack(array), false); };
  std::vector<Tensor> borrowed;
  Arrays inputs;
  bool is_on_cpu = true;
  for (const nb::handle operand : operands) {
    ConstView x;
    if (PyTuple_Check(operand.ptr())) {
      x = blank_for(operand[0], dtype_named(nb::cast<std::string_view>(operand[1])));
    } else if (!operand.is_none()) {
      x = view_of(borrowed.emplace_back(borrow(operand)));
    }
    const auto place = static_cast<std::size_t>(inputs.size());
    inputs.push_back(place < conjugated.size() && conjugated[place] ? x.conjugated() : x);
    is_on_cpu = is_on_cpu && x.device().kind == DeviceKind::cpu;
  }
  const auto allocate = [&](int result, const ArrayType& type) -> Allocated {
    const bool is_given = result == 0 && !out.is_none();
    const nb::object array =
        is_given ? nb::borrow(out) : empty(as_tuple(type.shape), to_string(type.dtype));
    const View view = view_of(borrowed.emplace_back(borrow(array)));
    if (!is_given) prefer_huge_pages(view);
    return {array, view};
  };

  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python holds a stream as an integer
  Context context{.stream = reinterpret_cast<void*>(stream), .silent = silent};
  if (!is_on_cpu) {  // This is called without the GIL. A `Tensor` takes it by itself, to be
                     // released.
    context.allocate = [&](std::size_t bytes, Device) -> std::shared_ptr<void> {
      const WithGil gil;
      const auto tensor =
          std::make_shared<Tensor>(borrow(empty(nb::make_tuple((bytes + 3) / 4), "int32")));
      return {tensor, const_cast<void*>(tensor->data())};
    };
  }
  const BorrowOpenMp threads(openmp);
  return run_program(*held.program, inputs, allocate, std::move(context),
                     {return_info, out.is_none()});
}

}  // namespace

void bind_dlpack(nb::module_& module) {
  using nb::arg;
  module.def("run_dlpack", run_dlpack, arg("program"), arg("operands"), arg("out").none(),
             arg("return_info"), arg("silent"), arg("to_dlpack"), arg("empty"), arg("stream") = 0,
             arg("conjugated") = std::vector<bool>(), arg("openmp") = false);
  module.def("find_openmp", find_openmp);
}

}  // namespace lanewise::bindings
