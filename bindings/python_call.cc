#include "python_call.h"

#include <nanobind/stl/complex.h>
#include <nanobind/stl/string_view.h>

#include <exception>

#include "core/memory.h"
#include "core/message.h"
#include "ir/flag_names.h"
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
bool is_brief(const Program& program, std::span<const ConstView> inputs,
              std::span<const View> outputs) {
  if (program.operation() == nullptr || program.levels().size() > 1) return false;
  const Index most_elements = program.operation()->is_product ? 1024 : 64;
  const auto is_tiny = [&](const auto& x) {
    return !x || (x.device().kind == DeviceKind::cpu && x.size() <= most_elements);
  };
  const auto is_empty = [](const View& x) { return x.size() == 0; };
  return std::ranges::all_of(inputs, is_tiny) && std::ranges::all_of(outputs, is_tiny) &&
         (program.is_plain_call() ? inputs[0].size() > 0 : std::ranges::none_of(outputs, is_empty));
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
  for (int code = 0; code < kDTypeCount; ++code) {
    if (to_string(static_cast<DType>(code)) == name) return static_cast<DType>(code);
  }
  throw TypeError(message("lanewise: no kernel takes ", name));
}

Program call_named(std::string_view name, const nb::dict& flags) {
  const Operation& operation = find_operation(name);
  Flags all;
  for (const auto [key, value] : flags) {
    const auto flag = nb::cast<std::string_view>(key);
    set_flag(all, operation, name, flag, PythonFlag(name, flag, value));
  }
  return {operation, all};
}

ConstView blank_for(nb::handle shape, DType dtype) {
  Shape lengths;
  for (const nb::handle length : shape) lengths.push_back(nb::cast<Index>(length));
  return lanewise::blank_for(lengths, dtype);
}

void prefer_huge_pages(const View& result) {
  if (result.device().kind != DeviceKind::cpu) return;
  const Index bytes = result.size() * size_of(result.dtype());
  lanewise::prefer_huge_pages(result.data(), static_cast<std::size_t>(bytes));
}

nb::object run_program(const Program& program, std::span<const ConstView> operands,
                       FunctionRef<Allocated(int, const ArrayType&)> allocate, Context context,
                       RunOptions options) {
  const Invocation invocation(program, operands);
  SmallVector<nb::object, 4> results;
  SmallVector<View, 4> views;
  for (const ArrayType& type : invocation.results(options.return_info)) {
    const auto [array, view] = allocate(results.size(), type);
    if (!view) return nb::none();
    results.push_back(array);
    views.push_back(view);
  }
  const std::span outputs(views.begin(), views.size() - int{options.return_info});
  const View info = options.return_info ? views[views.size() - 1] : View();
  const auto run = [&](const Context& how) { invocation.run(outputs, info, how, options.fresh); };
  is_brief(program, operands, outputs) ? run(context) : without_gil(std::move(context), run);

  if (program.levels().empty())
    return options.unwraps && results.size() == 1 ? results[0] : as_tuple(results);
  SmallVector<nb::object, 4> placed;
  const nb::object* next = results.begin();
  for (int i = 0; i < program.result_count(); ++i)
    placed.push_back(invocation.gives(i) ? *next++ : nb::none());
  return as_tuple(placed);
}

}  // namespace lanewise::bindings
