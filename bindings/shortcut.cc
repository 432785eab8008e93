#include "shortcut.h"

#include <nanobind/stl/string_view.h>

#include "core/openmp.h"
#include "module.h"

namespace lanewise::bindings {
namespace {

template <class... Handles>
nb::object invoke(nb::handle function, const Handles&... arguments) {
  const std::array<PyObject*, sizeof...(arguments)> all{arguments.ptr()...};
  PyObject* result = PyObject_Vectorcall(function.ptr(), all.data(), all.size(), nullptr);
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

template <class... Handles>
bool holds(nb::handle predicate, const Handles&... arguments) {
  const nb::object answer = invoke(predicate, arguments...);
  return !answer.is(Py_False) && PyObject_IsTrue(answer.ptr()) != 0;
}

/// Anything else may need converting, or have a derivative that reading it would lose.
bool are_plain(const nb::dict& flags, DType dtype) {
  PyObject* x = nullptr;
  for (Py_ssize_t place = 0; PyDict_Next(flags.ptr(), &place, nullptr, &x) != 0;) {
    if (!(PyUnicode_CheckExact(x) || PyBool_Check(x) || PyLong_CheckExact(x) || x == Py_None ||
          PyFloat_CheckExact(x) || (PyComplex_CheckExact(x) && is_complex(dtype)))) {
      return false;
    }
  }
  return true;
}

/// For `lanewise.patch`, since PyTorch's own results are often column-major.
thread_local bool makes_column_major = false;

bool is_obstructed(const Shortcut& framework) {
  for (const nb::handle obstacle : framework.obstacles) {
    if (holds(obstacle)) return true;
  }
  return false;
}

bool is_tracked(const Shortcut& framework, const nb::tuple& operands) {
  for (const nb::handle x : operands) {
    if (!x.is_none() && nb::getattr(x, framework.gradient_attribute).is(framework.gradient_value)) {
      return holds(framework.is_recording);
    }
  }
  return false;
}

DType dtype_of_object(const Shortcut& framework, nb::handle dtype) {
  for (int code = 0; code < kDTypeCount; ++code) {
    if (dtype.is(PyTuple_GET_ITEM(framework.dtypes.ptr(), code))) return static_cast<DType>(code);
  }
  return static_cast<DType>(nb::cast<int>(framework.dtypes.attr("index")(dtype)));
}

nb::object new_tensor(const Shortcut& framework, const Shape& shape, DType dtype, Device device) {
  constexpr Index kSmall = 1 << 20;  // a larger one may fail, which only Python reports well
  if (framework.torch_allocator && element_count(shape) < kSmall) {
    if (nb::object tensor = framework.torch_allocator->empty(shape, dtype, device)) return tensor;
  }
  return invoke(framework.empty, as_tuple(shape),
                nb::handle(framework.dtypes[static_cast<int>(dtype)]),
                device.kind == DeviceKind::cpu ? nb::none() : nb::cast(device.index));
}

/// That of all the tensors among the operands. None if they differ, or if it is a GPU whose back
/// end the adapter has yet to load.
std::optional<Device> device_of(const Shortcut& framework, std::span<const ConstView> inputs,
                                const nb::tuple& operands) {
  std::optional<Device> device;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i] || PyTuple_Check(PyTuple_GET_ITEM(operands.ptr(), i))) continue;
    if (device && *device != inputs[i].device()) return {};
    device = inputs[i].device();
  }
  if (!device || device->kind == DeviceKind::cpu) return Device();
  const bool is_loaded = std::ranges::count(backends(), device->kind, &Backend::device_kind) > 0;
  return is_loaded && !framework.is_capturing.is_none() ? device : std::nullopt;
}

/// On the framework's stream, with temporaries from its allocator.
Context context_on_gpu(const Shortcut& framework, Device device, bool may_wait) {
  Context context{.stream = framework.exchange.current_stream(device),
                  .silent = !may_wait || holds(framework.is_capturing, nb::cast(device.index))};
  context.allocate = [&framework](std::size_t bytes, Device where) -> std::shared_ptr<void> {
    const WithGil gil;
    const auto words = static_cast<Index>(bytes / sizeof(std::int32_t) + 1);
    nb::object tensor = new_tensor(framework, {words}, DType::int32, where);
    void* const data = framework.exchange.view_of(tensor).data();
    if (data == nullptr) throw BackendError("lanewise: the framework gave no memory to work in");
    return {data, [held = tensor.release()](void*) {
              const WithGil again;
              held.dec_ref();
            }};
  };
  return context;
}

bool is_column_major(const Program& program, int result, const Shape& shape) {
  if (!makes_column_major || !program.is_plain_call() || shape.size() < 2) return false;
  const OperandList& declared = program.operation()->results;
  return result < declared.size() && declared[result].core.find('.') == std::string_view::npos;
}

/// None if the framework's new tensors turn out not to be addressable.
nb::object run_on(const Shortcut& framework, const Program& program,
                  std::span<const ConstView> inputs, Device device, bool silent,
                  RunOptions options) {
  const auto allocate = [&](int result, const ArrayType& type) -> Allocated {
    const auto& [shape, dtype] = type;
    const nb::object tensor =
        is_column_major(program, result, shape)
            ? new_tensor(framework, shape.without_last(2).followed_by({shape[-1], shape[-2]}),
                         dtype, device)
                  .attr("transpose_")(-2, -1)
            : new_tensor(framework, shape, dtype, device);
    if (element_count(shape) == 0)
      return {tensor, {nullptr, dtype, shape, contiguous_strides(shape), device}};
    const View view = framework.exchange.view_of(tensor);
    if (view) prefer_huge_pages(view);
    return {tensor, view};
  };
  Context context{.silent = silent};
  if (device.kind != DeviceKind::cpu) {
    context = context_on_gpu(framework, device, !silent && !options.return_info);
  } else if (framework.limits_threads) {
    context.threads = std::min(get_num_threads(), nb::cast<int>(invoke(framework.thread_limit)));
  }
  const BorrowOpenMp borrowed(framework.openmp);
  return run_program(program, inputs, allocate, std::move(context), options);
}

/// The head of a list that only grows, so that readers need no lock.
std::atomic<const Shortcut*> last_opened;

void open(nb::handle self, nb::object record) {
  auto& shortcut = nb::cast<Shortcut&>(self.inc_ref());
  shortcut.record = std::move(record);
  while (!last_opened.compare_exchange_weak(shortcut.opened_before, &shortcut)) {
  }
}

nb::object call(std::string_view name, const nb::tuple& operands, const nb::dict& flags,
                nb::handle out, nb::handle return_info) {
  const int wants_info = PyObject_IsTrue(return_info.ptr());
  if (wants_info < 0) throw nb::python_error();
  for (const Shortcut* shortcut = last_opened; shortcut != nullptr;
       shortcut = shortcut->opened_before) {
    if (!out.is_none() || operands.empty() || !shortcut->takes(operands[0])) continue;
    return shortcut->call(name, operands, flags, wants_info != 0);
  }
  return run_plain_numpy(name, operands, flags, out, wants_info != 0);
}

}  // namespace

Shortcut::Shortcut(nb::handle framework)
    : types(framework.attr("types")),
      obstacles(framework.attr("obstacles")),
      is_unusual(framework.attr("is_unusual")),
      is_conjugated(framework.attr("is_conjugated")),
      empty(framework.attr("empty")),
      is_recording(framework.attr("is_recording")),
      record(nb::none()),
      gradient_attribute(framework.attr("tracked_if")[0]),
      gradient_value(framework.attr("tracked_if")[1]),
      thread_limit(framework.attr("thread_limit")),
      is_capturing(framework.attr("is_capturing")),
      exchange(types[0]) {
  if (const nb::object library = framework.attr("torch_library"); !library.is_none()) {
    openmp = find_openmp(nb::cast<const char*>(library));
    torch_allocator = TorchAllocator::find(nb::cast<const char*>(library));
  }
  nb::list all;
  for (int code = 0; code < kDTypeCount; ++code) {
    all.append(nb::getattr(framework.attr("xp"), nb::cast(to_string(static_cast<DType>(code)))));
  }
  dtypes = nb::tuple(all);
}

bool Shortcut::takes(nb::handle object) const {
  bool is_plain = false;
  for (const nb::handle type : types) is_plain = is_plain || object.type().is(type);
  return is_plain;
}

ConstView Shortcut::view_of(nb::handle object) const {
  if (!takes(object) || holds(is_unusual, object)) return {};
  const ConstView view = exchange.view_of(object);
  const bool conjugated =
      view && is_complex(view.dtype()) && !is_conjugated.is_none() && holds(is_conjugated, object);
  return conjugated ? view.conjugated() : view;
}

nb::object Shortcut::call(std::string_view name, const nb::tuple& operands,
                          const nb::dict& flag_values, bool return_info) const {
  const OperandList& declared = find_operation(name).inputs;
  if (std::cmp_not_equal(operands.size(), declared.size()) || is_obstructed(*this))
    return nb::none();
  Each<ConstView> inputs;
  for (int i = 0; i < declared.size(); ++i) {
    const nb::handle operand = PyTuple_GET_ITEM(operands.ptr(), i);
    if (declared[i].optional && operand.is_none()) continue;
    inputs[i] = view_of(operand);
    if (!inputs[i] || inputs[i].dtype() != declared[i].dtype(inputs[0].dtype())) return nb::none();
  }
  if (!is_floating(inputs[0].dtype()) || !are_plain(flag_values, inputs[0].dtype()))
    return nb::none();
  const auto given = std::span(inputs).first(declared.size());
  const std::optional<Device> device = device_of(*this, given, operands);
  if (!device) return nb::none();
  if (is_tracked(*this, operands)) return record(name, operands, flag_values, return_info);
  return run_on(*this, call_named(name, flag_values), given, *device, false,
                {.return_info = return_info, .unwraps = true});
}

nb::object Shortcut::run(const Held& held, const nb::tuple& operands, bool return_info,
                         bool silent) const {
  if (is_obstructed(*this)) return nb::none();
  SmallVector<ConstView, 12> inputs;
  for (const nb::handle x : operands) {
    inputs.push_back(x.is_none()              ? ConstView()
                     : PyTuple_Check(x.ptr()) ? blank_for(x[0], dtype_of_object(*this, x[1]))
                                              : view_of(x));
    if (!inputs[inputs.size() - 1] && !x.is_none()) return nb::none();
  }
  const std::optional<Device> device = device_of(*this, inputs, operands);
  return device ? run_on(*this, *held.program, inputs, *device, silent, {return_info}) : nb::none();
}

void bind_shortcut(nb::module_& module) {
  nb::class_<Shortcut>(module, "Shortcut")
      .def(nb::init<nb::handle>())
      .def("open", open)
      .def("run", &Shortcut::run)
      .def_static("make_column_major", [](bool makes) { makes_column_major = makes; })
      .def("limit_threads", [](Shortcut& self, bool limits) { self.limits_threads = limits; });
  using nb::arg;
  module.def("call", call, arg(), arg(), arg(), arg().none(), arg().none());
}

}  // namespace lanewise::bindings
