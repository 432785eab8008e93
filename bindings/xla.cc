// The handler through which XLA runs any program, without Python. It is on XLA's C interface: the
// C++ wrapper would tie it to the jaxlib that built the package, which an older one refuses to
// load.
#include <nanobind/stl/string_view.h>
#include <xla/ffi/api/c_api.h>

#include "backends/cpu/blas.h"
#include "core/message.h"
#include "ir/flag_names.h"
#include "lanewise/error.h"
#include "module.h"
#include "program/execute.h"
#include "python_call.h"

namespace lanewise::bindings {
namespace {

/// XLA's calls take one struct, which starts with its own size.
template <class Arguments>
Arguments arguments_for(const XLA_FFI_CallFrame& frame) {
  Arguments arguments{};
  arguments.struct_size = sizeof arguments;
  if constexpr (requires { arguments.ctx; }) arguments.ctx = frame.ctx;
  return arguments;
}

/// Frees an error, and tells whether there was one.
bool failed(const XLA_FFI_CallFrame& frame, XLA_FFI_Error* error) {
  if (error == nullptr) return false;
  auto destroy = arguments_for<XLA_FFI_Error_Destroy_Args>(frame);
  destroy.error = error;
  frame.api->XLA_FFI_Error_Destroy(&destroy);
  return true;
}

class Attribute final : public FlagValue {
 public:
  Attribute(const XLA_FFI_Attrs& all, std::int64_t i)
      : name_(all.names[i]->ptr, all.names[i]->len), type_(all.types[i]), value_(all.attrs[i]) {}

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] std::string_view text(FunctionRef<std::string()> /*expected*/) const override {
    return text();
  }
  [[nodiscard]] std::string_view text() const {
    require(type_ == XLA_FFI_AttrType_STRING);
    const auto* span = static_cast<const XLA_FFI_ByteSpan*>(value_);
    return {span->ptr, span->len};
  }
  [[nodiscard]] bool truth() const override { return number() != 0.0; }
  /// Everything but a string comes as its real and imaginary parts.
  [[nodiscard]] std::complex<double> number() const override {
    const auto* array = static_cast<const XLA_FFI_Array*>(value_);
    require(type_ == XLA_FFI_AttrType_ARRAY && array->dtype == XLA_FFI_DataType_F64 &&
            array->size == 2);
    const auto* parts = static_cast<const double*>(array->data);
    return {parts[0], parts[1]};
  }

 private:
  void require(bool holds) const {
    if (!holds) throw ValueError(message("lanewise: attribute ", name_, " is of the wrong type"));
  }

  std::string_view name_;
  XLA_FFI_AttrType type_;
  const void* value_;
};

DType dtype_from(XLA_FFI_DataType type) {
  switch (type) {
    case XLA_FFI_DataType_F32: return DType::float32;
    case XLA_FFI_DataType_F64: return DType::float64;
    case XLA_FFI_DataType_C64: return DType::complex64;
    case XLA_FFI_DataType_C128: return DType::complex128;
    case XLA_FFI_DataType_F16: return DType::float16;
    case XLA_FFI_DataType_BF16: return DType::bfloat16;
    case XLA_FFI_DataType_S32: return DType::int32;
    case XLA_FFI_DataType_S64: return DType::int64;
    case XLA_FFI_DataType_PRED: return DType::boolean;
    default: throw TypeError(message("lanewise: no kernel takes XLA's type ", int{type}));
  }
}

View view_of(const void* held, Device device) {
  const auto& buffer = *static_cast<const XLA_FFI_Buffer*>(held);
  const Shape shape(std::span<const Index>(buffer.dims, static_cast<std::size_t>(buffer.rank)));
  return {buffer.data, dtype_from(buffer.dtype), shape, contiguous_strides(shape), device};
}

/// Takes XLA's stream and allocator, and returns its device.
Device enter_device(const XLA_FFI_CallFrame& frame, DeviceKind kind, Context& context) {
  auto stream = arguments_for<XLA_FFI_Stream_Get_Args>(frame);
  auto ordinal = arguments_for<XLA_FFI_DeviceOrdinal_Get_Args>(frame);
  if (failed(frame, frame.api->XLA_FFI_Stream_Get(&stream)) ||
      failed(frame, frame.api->XLA_FFI_DeviceOrdinal_Get(&ordinal))) {
    throw BackendError("lanewise: XLA did not give its stream and device");
  }
  context.stream = stream.stream;
  context.allocate = [&frame](std::size_t bytes, Device) -> std::shared_ptr<void> {
    auto request = arguments_for<XLA_FFI_DeviceMemory_Allocate_Args>(frame);
    request.size = bytes;
    request.alignment = 16;
    if (failed(frame, frame.api->XLA_FFI_DeviceMemory_Allocate(&request))) throw std::bad_alloc();
    return {request.data, [&frame, bytes](void* data) {
              auto release = arguments_for<XLA_FFI_DeviceMemory_Free_Args>(frame);
              release.size = bytes;
              release.data = data;
              failed(frame, frame.api->XLA_FFI_DeviceMemory_Free(&release));
            }};
  };
  return {kind, ordinal.device_ordinal};
}

std::string_view text_of(const XLA_FFI_Attrs& attributes, std::string_view name) {
  for (std::int64_t i = 0; i < attributes.size; ++i) {
    const Attribute attribute(attributes, i);
    if (attribute.name() == name) return attribute.text();
  }
  return {};
}

/// A call's arrays. The last output may be `info`.
struct Buffers {
  std::vector<ConstView> inputs;
  std::vector<View> outputs;

  /// The inputs in their places among `count`, of which some are absent.
  [[nodiscard]] std::vector<ConstView> placed(int count, FunctionRef<bool(int)> is_given) const {
    std::vector<ConstView> all(count);
    std::size_t next = 0;
    for (int i = 0; i < count; ++i) {
      if (is_given(i)) all[i] = inputs.at(next++);
    }
    return all;
  }
};

void run(const Program& program, std::span<const ConstView> operands, std::span<const View> outputs,
         const Context& context) {
  const Invocation invocation(program, operands);
  const auto count = std::min<std::size_t>(outputs.size(), invocation.results(false).size());
  invocation.run(outputs.first(count), count < outputs.size() ? outputs.back() : View(), context);
}

/// Format 1 names an `operation`, and has its flags as attributes. `absent` is a mask of the
/// operands that are left out. "f_vjp" takes the inputs, results and cotangents of "f", and gives
/// the gradients that the mask `needs` picks.
void run_format_1(const XLA_FFI_Attrs& attributes, const Buffers& buffers, const Context& context) {
  std::string_view name = text_of(attributes, "operation");
  const bool is_vjp = name.ends_with("_vjp");
  if (is_vjp) name.remove_suffix(4);
  const Operation& operation = find_operation(name);
  Flags flags;
  unsigned absent = 0;
  unsigned needs = 0;
  for (std::int64_t i = 0; i < attributes.size; ++i) {
    const Attribute attribute(attributes, i);
    if (attribute.name() == "absent" || attribute.name() == "needs") {
      (attribute.name() == "absent" ? absent : needs) =
          static_cast<unsigned>(attribute.number().real());
    } else if (attribute.name() != "operation" && attribute.name() != "return_info") {
      set_flag(flags, operation, "lanewise", attribute.name(), attribute);
    }
  }
  const int inputs = operation.inputs.size();
  const int results = operation.results.size();
  const int count = inputs + (is_vjp ? results + operation.results.floating() : 0);
  if (std::ssize(buffers.inputs) + std::popcount(absent) <
      count) {  // it has since gained a last input
    const unsigned gained = 1U << (inputs - 1);
    absent = absent % gained + gained + absent / gained * gained * 2;
  }
  const auto operands = buffers.placed(count, [&](int i) { return (absent >> i & 1U) == 0; });
  if (!is_vjp) return run({operation, flags}, operands, buffers.outputs, context);

  Pullback given;
  std::copy_n(operands.begin() + inputs, results, given.results.begin());
  std::copy(operands.begin() + inputs + results, operands.end(), given.cotangents.begin());
  for (int i = 0, next = 0; i < inputs; ++i) {
    // An input that broadcasts is never read, but may have widened the batch.
    given.inputs[i] = operation.inputs[i].broadcasts ? given.cotangents[0] : operands[i];
    if ((needs >> i & 1U) != 0) given.gradients[i] = buffers.outputs.at(next++);
  }
  pull_back(operation, given, flags, context);
}

/// `program` is its text, and `given` has a 1 or a 0 for each of its operands.
void execute(const XLA_FFI_CallFrame& frame, DeviceKind kind) {
  Context context{.silent = true};
  const Device device = kind == DeviceKind::cpu ? Device{} : enter_device(frame, kind, context);
  Buffers buffers;
  buffers.inputs.reserve(frame.args.size);
  buffers.outputs.reserve(frame.rets.size);
  for (const void* held : std::span(frame.args.args, frame.args.size))
    buffers.inputs.emplace_back(view_of(held, device));
  for (const void* held : std::span(frame.rets.rets, frame.rets.size)) {
    prefer_huge_pages(buffers.outputs.emplace_back(view_of(held, device)));
  }
  const std::string_view text = text_of(frame.attrs, "program");
  if (text.empty()) return run_format_1(frame.attrs, buffers, context);
  const std::string_view given = text_of(frame.attrs, "given");
  const auto operands =
      buffers.placed(static_cast<int>(given.size()), [&](int i) { return given[i] == '1'; });
  run(*load_program(text), operands, buffers.outputs, context);
}

/// The file of a GPU's back end.
template <DeviceKind kKind>
std::string backend_module;

/// A program that was exported or compiled elsewhere gets here without passing through Python.
template <DeviceKind kKind>
void load_backend_once() {
  if constexpr (kKind != DeviceKind::cpu) {
    [[maybe_unused]] static const bool loaded = (load_backend(backend_module<kKind>), true);
  }
}

template <DeviceKind kKind>
XLA_FFI_Error* handle(XLA_FFI_CallFrame* frame) noexcept {
  if (frame->extension_start != nullptr &&
      frame->extension_start->type == XLA_FFI_Extension_Metadata) {
    XLA_FFI_Metadata& metadata =
        *reinterpret_cast<XLA_FFI_Metadata_Extension*>(frame->extension_start)->metadata;
    // Nothing here is newer than the oldest supported jaxlib, so claim no more than this one has.
    // One too old to say is refused by the Python side, but must not crash here.
    const int minor = frame->api == nullptr
                          ? XLA_FFI_API_MINOR
                          : std::min(XLA_FFI_API_MINOR, frame->api->api_version.minor_version);
    metadata.api_version = {sizeof(XLA_FFI_Api_Version), nullptr, XLA_FFI_API_MAJOR, minor};
    metadata.traits = 0;
    return nullptr;
  }
  try {
    load_backend_once<kKind>();
    execute(*frame, kKind);
    return nullptr;
  } catch (const std::exception& error) {
    auto create = arguments_for<XLA_FFI_Error_Create_Args>(*frame);
    create.message = error.what();
    create.errc = dynamic_cast<const std::bad_alloc*>(&error) != nullptr
                      ? XLA_FFI_Error_Code_RESOURCE_EXHAUSTED
                      : XLA_FFI_Error_Code_INTERNAL;
    return frame->api->XLA_FFI_Error_Create(&create);
  }
}

template <DeviceKind kKind>
nb::capsule handler(std::string_view backend) {
  backend_module<kKind> = backend;
  XLA_FFI_Handler* const function = handle<kKind>;
  return nb::capsule(reinterpret_cast<void*>(function));
}

}  // namespace

void bind_xla(nb::module_& module) {
  module.def("xla_handler", [](std::string_view platform, std::string_view backend) {
    cpu::blas();  // which needs Python, and XLA's threads may still be at work when that has ended
    if (platform == "cuda") return handler<DeviceKind::cuda>(backend);
    if (platform == "rocm") return handler<DeviceKind::rocm>(backend);
    return handler<DeviceKind::cpu>(backend);
  });
}

}  // namespace lanewise::bindings
