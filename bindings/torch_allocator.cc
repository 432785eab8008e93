#include "torch_allocator.h"

#include "core/message.h"
#include "os/os.h"

namespace lanewise::bindings {

std::optional<TorchAllocator> TorchAllocator::find(const char* library) {
  const auto torch = os::Library::loaded(library);
  const auto constant = [&](const std::string& name, Code& value) {
    Code (*get)() = nullptr;
    if (torch.find(name.c_str(), get)) value = get();
    return get != nullptr;
  };
  TorchAllocator found;
  bool is_whole = torch.find("aoti_torch_empty_strided", found.empty_strided_) &&
                  torch.find("torch_tensor_to_pyobject", found.to_python_) &&
                  torch.find("aoti_torch_delete_tensor_object", found.release_) &&
                  constant("aoti_torch_device_type_cpu", found.cpu_) &&
                  constant("aoti_torch_device_type_cuda", found.gpu_);
  for (std::size_t i = 0; i < found.dtypes_.size(); ++i) {
    is_whole =
        is_whole && constant(message("aoti_torch_dtype_", static_cast<DType>(i)), found.dtypes_[i]);
  }
  return is_whole ? std::optional(found) : std::nullopt;
}

nanobind::object TorchAllocator::empty(const Shape& shape, DType dtype, Device device) const {
  const Strides strides = contiguous_strides(shape);
  const Code code = dtypes_[static_cast<std::size_t>(dtype)];
  void* tensor = nullptr;
  const Code kind = device.kind == DeviceKind::cpu ? cpu_ : gpu_;
  if (empty_strided_(shape.size(), shape.begin(), strides.begin(), code, kind, device.index,
                     &tensor) != 0)
    return {};
  void* object = nullptr;
  if (to_python_(tensor, nullptr, &object) != 0) PyErr_Clear();
  release_(tensor);
  return nanobind::steal(static_cast<PyObject*>(object));
}

}  // namespace lanewise::bindings
