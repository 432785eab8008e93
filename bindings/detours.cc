// Sends the calls of a framework's built-in function to another, for `lanewise.patch`.
//
// A wrapper bound to the function's name would miss names imported earlier, and confuse all that
// knows the function by its identity: compilers, and the tables behind `__torch_function__` and
// `__array_function__`. So the object stays, and only its vectorcall pointer (PEP 590) changes.
#include <unordered_map>

#include "core/message.h"
#include "module.h"
#include "shortcut.h"

namespace lanewise::bindings {
namespace {

/// What is worth offering. Asking Python would cost a small product a third of its time.
struct Gate {
  const Shortcut* framework;  ///< null for NumPy
  Index fewest_matrices, fewest_entries, longest_side;

  [[nodiscard]] bool admits(std::span<PyObject* const> arguments) const {
    const auto view_of = [this](nb::handle x) {
      if (framework == nullptr) return plain_numpy_view(x);
      return framework->takes(x) ? ConstView(framework->exchange.view_of(x)) : ConstView();
    };
    const ConstView first = arguments.empty() ? ConstView() : view_of(arguments[0]);
    if (first.rank() < 2 || !fits(first)) return false;
    // The first operand's batch decides, so that a refusal costs one look.
    const Index matrices = element_count(first.batch_shape());
    if (matrices < fewest_matrices || first.size() < fewest_entries) return false;
    return std::ranges::all_of(arguments.subspan(1), [&](nb::handle argument) {
      const ConstView x = view_of(argument);
      const bool holds_vectors = x.rank() < 2 || x.shape().without_last(1) == first.batch_shape();
      return holds_vectors || fits(x);
    });
  }

  [[nodiscard]] bool fits(const ConstView& x) const {
    return std::max(x.rows(), x.cols()) <= longest_side;
  }
};

struct Detour {
  vectorcallfunc own;  ///< null if the function has only `tp_call`
  Gate gate;
  nb::object to;
};

/// An entry outlasts its detour, since another thread may be on its way in. Never destroyed, since
/// it holds Python objects.
auto& detours = *new std::unordered_map<PyObject*, Detour>;
nb::ft_mutex detours_mutex;
thread_local bool is_on_detour = false;

/// A copy, since another thread may replace it meanwhile.
Detour detour_of(PyObject* function) {
  const nb::ft_lock_guard lock(detours_mutex);
  return detours.at(function);
}

vectorcallfunc& entry_of(nb::handle function) {
  const PyTypeObject* type = Py_TYPE(function.ptr());
  if ((type->tp_flags & Py_TPFLAGS_HAVE_VECTORCALL) == 0) {
    throw TypeError(message("patch: ", nb::repr(function).c_str(), " cannot be redirected"));
  }
  return *reinterpret_cast<vectorcallfunc*>(reinterpret_cast<char*>(function.ptr()) +
                                            type->tp_vectorcall_offset);
}

PyObject* call_with_tuple(PyObject* function, std::span<PyObject* const> positional,
                          PyObject* names) {
  const nb::object arguments = nb::steal(PyTuple_New(std::ssize(positional)));
  if (!arguments) return nullptr;
  for (std::size_t i = 0; i < positional.size(); ++i)
    PyTuple_SET_ITEM(arguments.ptr(), i, Py_NewRef(positional[i]));
  if (names == nullptr) return Py_TYPE(function)->tp_call(function, arguments.ptr(), nullptr);
  const nb::dict keywords;
  PyObject* const* value = positional.data() + positional.size();
  for (const nb::handle name : nb::borrow<nb::tuple>(names)) keywords[name] = nb::handle(*value++);
  return Py_TYPE(function)->tp_call(function, arguments.ptr(), keywords.ptr());
}

PyObject* enter(PyObject* function, PyObject* const* arguments, std::size_t count,
                PyObject* names) {
  const Detour detour = detour_of(function);
  const std::span positional(arguments, static_cast<std::size_t>(PyVectorcall_NARGS(count)));
  try {
    if (!is_on_detour && detour.gate.admits(positional)) {
      is_on_detour = true;
      PyObject* result = PyObject_Vectorcall(detour.to.ptr(), arguments, count, names);
      is_on_detour = false;
      if (result != Py_NotImplemented) return result;
      Py_DECREF(result);
    }
    return detour.own != nullptr ? detour.own(function, arguments, count, names)
                                 : call_with_tuple(function, positional, names);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

void open_detour(nb::handle function, nb::object to, const Shortcut* framework,
                 Index fewest_matrices, Index fewest_entries, Index longest_side) {
  vectorcallfunc& entry = entry_of(function);
  if (entry == enter) throw ValueError("patch: the function is redirected already");
  const nb::ft_lock_guard lock(detours_mutex);
  Detour detour{entry, {framework, fewest_matrices, fewest_entries, longest_side}, std::move(to)};
  if (detours.insert_or_assign(function.ptr(), std::move(detour)).second) function.inc_ref();
  __atomic_store_n(&entry, &enter, __ATOMIC_RELEASE);
}

void close_detour(nb::handle function) {
  __atomic_store_n(&entry_of(function), detour_of(function.ptr()).own, __ATOMIC_RELEASE);
}

}  // namespace

void bind_detours(nb::module_& module) {
  using nb::arg;
  module.def("open_detour", open_detour, arg(), arg(), arg().none(), arg(), arg(), arg());
  module.def("close_detour", close_detour);
}

}  // namespace lanewise::bindings
