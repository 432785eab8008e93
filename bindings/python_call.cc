#include "python_call.h"

#include <nanobind/stl/complex.h>
#include <nanobind/stl/string_view.h>

#include <exception>

#include "core/message.h"
#include "module.h"

namespace lanewise::bindings {
namespace {

class PythonFlag final : public FlagValue {
 public:
  PythonFlag(std::string_view function, std::string_view name, nb::handle value)
      : function_(function), name_(name), value_(value) {}

  [[nodiscard]] bool is_none() const override { return value_.is_none(); }
  [[nodiscard]] std::string_view text(FunctionRef<std::string()> expected) const override {
    std::string_view word;
    if (!nb::try_cast(value_, word)) throw ValueError(complaint("a string: " + expected()));
    return word;
  }
  [[nodiscard]] bool truth() const override {
    if (!PyLong_Check(value_.ptr())) require_unmasked();
    // Numbers pass, NumPy's booleans among them; "False" and None would be misread.
    const int truth = PyNumber_Check(value_.ptr()) != 0 ? PyObject_IsTrue(value_.ptr()) : -1;
    if (truth >= 0) return truth != 0;
    PyErr_Clear();
    throw ValueError(complaint("True or False"));
  }
  [[nodiscard]] std::complex<double> number() const override {
    if (!PyFloat_Check(value_.ptr()) && !PyLong_Check(value_.ptr())) require_unmasked();
    std::complex<double> number;
    if (!nb::try_cast(value_, number)) throw TypeError(complaint("a number"));
    return number;
  }

 private:
  void require_unmasked() const {
    if (!is_numpy_subclass(value_)) return;
    nb::module_::import_("lanewise._masks").attr("require_unmasked")(function_, name_, value_);
  }

  [[nodiscard]] std::string complaint(const std::string& kind) const {
    return message(function_, ": ", name_, " must be ", kind, ", got ", nb::repr(value_).c_str());
  }

  std::string_view function_, name_;
  nb::handle value_;
};

/// Over in microseconds, so that letting go of the GIL would be much of its cost.
bool is_brief(const Row& row, const Inputs& inputs, const Outputs& outputs) {
  const Index most_elements = row.operation.is_product ? 1024 : 64;
  const auto is_tiny = [&](const auto& x) {
    const Index size = x ? x.size() : 1;
    return x.device().kind == DeviceKind::cpu && size > 0 && size <= most_elements;
  };
  return std::ranges::all_of(inputs, is_tiny) && std::ranges::all_of(outputs, is_tiny);
}

}  // namespace

nb::tuple as_tuple(const Shape& shape) {
  auto extents = nb::steal<nb::tuple>(PyTuple_New(shape.size()));
  if (!extents.is_valid()) throw nb::python_error();
  for (int i = 0; i < shape.size(); ++i)
    PyTuple_SET_ITEM(extents.ptr(), i, nb::int_(shape[i]).release().ptr());
  return extents;
}

nb::object as_tuple(std::span<const nb::object> items) {
  nb::object all = nb::steal(PyTuple_New(std::ssize(items)));
  if (!all) throw nb::python_error();
  for (std::size_t i = 0; i < items.size(); ++i)
    PyTuple_SET_ITEM(all.ptr(), i, items[i].inc_ref().ptr());
  return all;
}

DType dtype_named(std::string_view name) {
  for (int code = 0; code <= static_cast<int>(DType::int32); ++code) {
    if (to_string(static_cast<DType>(code)) == name) return static_cast<DType>(code);
  }
  throw TypeError(message("lanewise: no kernel takes ", name));
}

CallFlags read_flags(const Row& row, const nb::dict& flags) {
  CallFlags result;
  for (const auto [key, value] : flags) {
    const auto name = nb::cast<std::string_view>(key);
    set_flag(result, row.operation, row.name, name, PythonFlag(row.name, name, value));
  }
  return result;
}

void run_without_gil(Row& row, const Inputs& inputs, const Outputs& outputs, const View& info,
                     const CallFlags& flags, Context context) {
  if (flags.threads != 0) context.threads = flags.threads;
  if (is_brief(row, inputs, outputs)) return row.run(inputs, outputs, info, flags, context);
  without_gil(std::move(context),
              [&](const Context& polled) { row.run(inputs, outputs, info, flags, polled); });
}

void without_gil(Context context, FunctionRef<void(const Context&)> run) {
  PyThreadState* state = PyEval_SaveThread();
  context.interrupted = [&state] {
    unless_exiting(PyEval_RestoreThread, state);
    const bool raised = PyErr_CheckSignals() != 0;
    state = PyEval_SaveThread();
    return raised;
  };
  std::exception_ptr error;
  try {
    run(context);
  } catch (const std::exception&) {
    error = std::current_exception();
  }
  unless_exiting(PyEval_RestoreThread, state);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();  // from a signal handler
  if (error) std::rethrow_exception(error);
}

}  // namespace lanewise::bindings
