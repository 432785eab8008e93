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

/// One call, from its Python arguments to its results.
class Trip {
 public:
  Trip(const Shortcut& framework, std::string_view name, const nb::tuple& operands)
      : framework_(framework), operands_(operands), row_(name) {
    row_.check_count(operands.size());
  }

  /// False if the call is to be declined.
  [[nodiscard]] bool read(const nb::dict& flags) {
    for (const nb::handle obstacle : framework_.obstacles) {
      if (holds(obstacle)) return false;
    }
    if (row_.is_vjp) return read_for_vjp();
    for (int i = 0; i < row_.operation.inputs.size(); ++i) {
      const Operand& declared = row_.operation.inputs[i];
      if (declared.optional && operand(i).is_none()) continue;
      inputs_[i] = framework_.view_of(operand(i));
      if (!inputs_[i] || inputs_[i].dtype() != declared.dtype(inputs_[0].dtype())) return false;
    }
    return inputs_[0].dtype() != DType::int32 && are_plain(flags, inputs_[0].dtype());
  }

  [[nodiscard]] bool is_tracked() const {
    for (int i = 0; i < row_.operation.inputs.size(); ++i) {
      if (inputs_[i] &&
          nb::getattr(operand(i), framework_.gradient_attribute).is(framework_.gradient_value)) {
        return holds(framework_.is_recording);
      }
    }
    return false;
  }

  /// None if the framework's new tensors turn out not to be addressable.
  nb::object run(const nb::dict& flag_values, bool return_info, bool silent, bool unwraps) {
    const CallFlags flags = read_flags(row_, flag_values);
    const ResultSpecs specs = row_.results(inputs_, flags, return_info);
    std::array<nb::object, kMaxOperands> results;
    Outputs outputs;
    for (std::size_t i = 0; i < specs.size(); ++i) {
      const auto& [shape, dtype] = specs[i];
      results[i] =
          is_column_major(i, shape) ? allocate_by_columns(shape, dtype) : allocate(shape, dtype);
      outputs[i] = element_count(shape) == 0
                       ? View(nullptr, dtype, shape, contiguous_strides(shape))
                       : framework_.exchange.view_of(results[i]);
      if (!outputs[i]) return nb::none();
      prefer_huge_pages(outputs[i]);
    }
    Context context{.silent = silent};
    if (framework_.limits_threads) {
      context.threads = std::min(get_num_threads(), nb::cast<int>(invoke(framework_.thread_limit)));
    }
    const BorrowOpenMp borrowed(framework_.openmp);
    const View info = return_info ? std::exchange(outputs[specs.size() - 1], {}) : View();
    row_.fresh = true;
    run_without_gil(row_, inputs_, outputs, info, flags, std::move(context));
    return unwraps && specs.size() == 1 ? results[0]
                                        : as_tuple(std::span(results).first(specs.size()));
  }

 private:
  [[nodiscard]] nb::handle operand(std::size_t i) const {
    return PyTuple_GET_ITEM(operands_.ptr(), i);
  }

  /// An input that is not read may be a pair of its shape and type.
  bool read_for_vjp() {
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (operand(i).is_none()) continue;
      inputs_[i] =
          PyTuple_Check(operand(i).ptr()) ? stand_in(operand(i)) : framework_.view_of(operand(i));
      if (!inputs_[i]) return false;
    }
    return true;
  }

  [[nodiscard]] ConstView stand_in(nb::handle blank) const {
    static constexpr std::complex<double> kUnread;
    Shape shape;
    Strides strides;
    for (const nb::handle extent : nb::handle(PyTuple_GetItem(blank.ptr(), 0))) {
      shape.push_back(nb::cast<Index>(extent));
      strides.push_back(0);
    }
    const auto code =
        nb::cast<int>(framework_.dtypes.attr("index")(nb::handle(PyTuple_GetItem(blank.ptr(), 1))));
    return {&kUnread, static_cast<DType>(code), shape, strides};
  }

  [[nodiscard]] nb::object allocate(const Shape& shape, DType dtype) const {
    constexpr Index kSmall = 1 << 20;  // a larger one may fail, which only Python reports well
    if (framework_.torch_allocator && element_count(shape) < kSmall) {
      if (nb::object tensor = framework_.torch_allocator->empty(shape, dtype)) return tensor;
    }
    return invoke(framework_.empty, as_tuple(shape),
                  nb::handle(framework_.dtypes[static_cast<int>(dtype)]));
  }

  [[nodiscard]] bool is_column_major(std::size_t result, const Shape& shape) const {
    const OperandList& declared = row_.operation.results;
    return makes_column_major && !row_.is_vjp && std::cmp_less(result, declared.size()) &&
           shape.size() >= 2 &&
           declared[static_cast<int>(result)].core.find('.') == std::string_view::npos;
  }

  [[nodiscard]] nb::object allocate_by_columns(Shape shape, DType dtype) const {
    std::swap(shape[shape.size() - 2], shape[shape.size() - 1]);
    return allocate(shape, dtype).attr("transpose_")(-2, -1);
  }

  const Shortcut& framework_;
  const nb::tuple& operands_;
  Row row_;
  Inputs inputs_;
};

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
      exchange(types[0]) {
  if (const nb::object library = framework.attr("torch_library"); !library.is_none()) {
    openmp = find_openmp(nb::cast<const char*>(library));
    torch_allocator = TorchAllocator::find(nb::cast<const char*>(library));
  }
  nb::list all;
  for (int code = 0; code <= static_cast<int>(DType::int32); ++code) {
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
  Trip trip(*this, name, operands);
  if (!trip.read(flag_values)) return nb::none();
  if (trip.is_tracked()) return record(name, operands, flag_values, return_info);
  return trip.run(flag_values, return_info, false, true);
}

nb::object Shortcut::run(std::string_view name, const nb::tuple& operands,
                         const nb::dict& flag_values, bool return_info, bool silent) const {
  Trip trip(*this, name, operands);
  return trip.read(flag_values) ? trip.run(flag_values, return_info, silent, false) : nb::none();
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
