#include "exchange.h"

#include "lanewise/error.h"

namespace lanewise::bindings {
namespace {

namespace nb = nanobind;
using Code = nb::dlpack::dtype_code;
using Tensor = nb::dlpack::dltensor;

constexpr std::array<std::pair<DType, Code>, kDTypeCount> kTypes{
    {{DType::float32, Code::Float},
     {DType::float64, Code::Float},
     {DType::complex64, Code::Complex},
     {DType::complex128, Code::Complex},
     {DType::float16, Code::Float},
     {DType::bfloat16, Code::Bfloat},
     {DType::int32, Code::Int},
     {DType::int64, Code::Int},
     {DType::boolean, Code::Bool}}};

/// As DLManagedTensorVersioned is laid out.
struct Managed {
  std::uint32_t major, minor;
  void* owner;
  void (*release)(Managed*);
  std::uint64_t flags;
  Tensor tensor;
};

View addressable(const Tensor& tensor) {
  const std::optional<DType> dtype = dtype_from(tensor.dtype);
  const auto kind = static_cast<DeviceKind>(tensor.device.device_type);
  const bool is_on_gpu = kind == DeviceKind::cuda || kind == DeviceKind::rocm;
  if (!dtype || !(is_on_gpu || kind == DeviceKind::cpu) || tensor.data == nullptr) return {};
  if (tensor.ndim > Dims::kCapacity) return {};
  void* data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  const auto alignment = static_cast<std::uintptr_t>(size_of(*dtype));
  if ((reinterpret_cast<std::uintptr_t>(data) & (alignment - 1)) != 0) return {};
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  const Shape shape(std::span<const Index>(tensor.shape, rank));
  return {data,
          *dtype,
          shape,
          tensor.strides == nullptr ? contiguous_strides(shape)
                                    : Strides(std::span<const Index>(tensor.strides, rank)),
          {kind, is_on_gpu ? tensor.device.device_id : 0}};
}

}  // namespace

/// As DLPackExchangeAPI is laid out. Its functions return 0, or set a Python error.
struct Exchange::Table {
  std::uint32_t major, minor;
  const Table* older;
  void (*allocate)();
  int (*lend)(void* object, Managed** tensor);
  void (*adopt)();
  int (*show)(void* object, Tensor* tensor);  ///< may be null
  int (*current_stream)(std::int32_t device_type, std::int32_t device_id, void** stream);
};

std::optional<DType> dtype_from(nb::dlpack::dtype held) {
  for (const auto& [dtype, code] : kTypes) {
    if (Code{held.code} == code && held.bits == 8 * size_of(dtype) && held.lanes == 1) return dtype;
  }
  return {};
}

Exchange::Exchange(nb::handle type)
    : table_(static_cast<const Table*>(PyCapsule_GetPointer(
          nb::getattr(type, "__dlpack_c_exchange_api__").ptr(), "dlpack_exchange_api"))) {
  if (table_ == nullptr) throw nb::python_error();
  while (table_ != nullptr && table_->major != 1) table_ = table_->older;
  if (table_ == nullptr) throw TypeError("lanewise: this framework's DLPack is not of version 1");
}

View Exchange::view_of(nb::handle tensor) const {
  if (table_->show != nullptr) {
    if (Tensor shown; table_->show(tensor.ptr(), &shown) == 0) return addressable(shown);
  } else if (Managed* lent = nullptr; table_->lend(tensor.ptr(), &lent) == 0) {
    const std::unique_ptr<Managed, void (*)(Managed*)> owner(lent, lent->release);
    return addressable(lent->tensor);
  }
  PyErr_Clear();
  return {};
}

void* Exchange::current_stream(Device device) const {
  void* stream = nullptr;
  if (table_->current_stream(static_cast<std::int32_t>(device.kind), device.index, &stream) != 0)
    throw nb::python_error();
  return stream;
}

}  // namespace lanewise::bindings
