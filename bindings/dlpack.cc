#include "dlpack.h"

#include <nanobind/stl/string_view.h>

#include "core/message.h"
#include "core/openmp.h"
#include "exchange.h"
#include "module.h"
#include "python_call.h"

namespace lanewise::bindings {
namespace {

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

}  // namespace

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

Tensor Framework::borrow(nb::handle array) const {
  return nb::cast<Tensor>(to_dlpack(array), false);
}

Context Framework::context(Device device, std::uintptr_t stream, bool silent) const {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python holds a stream as an integer
  Context context{.stream = reinterpret_cast<void*>(stream), .silent = silent};
  if (device.kind == DeviceKind::cpu) return context;
  // Called without the GIL. A `Tensor` takes it again by itself, to be released.
  context.allocate = [this](std::size_t bytes, Device) -> std::shared_ptr<void> {
    const WithGil gil;
    const auto words = nb::make_tuple((bytes + 3) / 4);
    const auto tensor = std::make_shared<Tensor>(borrow(empty(words, "int32")));
    return {tensor, const_cast<void*>(tensor->data())};
  };
  return context;
}

namespace {

nb::tuple run_dlpack(std::string_view name, const nb::tuple& operands, const nb::dict& flag_values,
                     nb::handle out, bool return_info, bool silent, nb::handle to_dlpack,
                     nb::handle empty, std::uintptr_t stream, unsigned conjugated, bool openmp) {
  Row row(name);
  row.check_count(operands.size());
  const Framework framework{to_dlpack, empty};
  std::array<Tensor, kMaxOperands> read;
  Inputs inputs;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].is_none()) continue;
    read[i] = framework.borrow(operands[i]);
    inputs[i] = view_of(read[i]);
    if (((conjugated >> i) & 1U) != 0) inputs[i] = inputs[i].conjugated();
  }
  const CallFlags flags = read_flags(row, flag_values);
  const ResultSpecs specs = row.results(inputs, flags, return_info);

  nb::list results;
  std::array<Tensor, kMaxOperands> written;
  Outputs outputs;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const bool given = i == 0 && !out.is_none();
    const nb::object result =
        given ? nb::borrow(out) : empty(as_tuple(specs[i].shape), to_string(specs[i].dtype));
    results.append(result);
    written[i] = framework.borrow(result);
    outputs[i] = view_of(written[i]);
    if (!given) prefer_huge_pages(outputs[i]);
  }

  Context context = framework.context(outputs[0].device(), stream, silent);
  const BorrowOpenMp borrowed(openmp);
  const View info = return_info ? std::exchange(outputs[specs.size() - 1], {}) : View();
  row.fresh = out.is_none();
  run_without_gil(row, inputs, outputs, info, flags, std::move(context));
  return nb::tuple(results);
}

}  // namespace

void bind_dlpack(nb::module_& module) {
  using nb::arg;
  module.def("run_dlpack", run_dlpack, arg("name"), arg("operands"), arg("flags"),
             arg("out").none(), arg("return_info"), arg("silent"), arg("to_dlpack"), arg("empty"),
             arg("stream") = 0, arg("conjugated") = 0, arg("openmp") = false);
  module.def("find_openmp", find_openmp);
}

}  // namespace lanewise::bindings
