// Sends the calls of a built-in function to another: for `lanewise.patch`, and for the tracer, to
// which functions such as `np.zeros` have no way to dispatch.
//
// A wrapper bound to the function's name would miss names imported earlier, and confuse all that
// knows the function by its identity: compilers, and the tables behind `__torch_function__` and
// `__array_function__`. So the object stays, and only its vectorcall pointer (PEP 590) changes.
#include <unordered_map>

#include "core/message.h"
#include "fuse/recording.h"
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
    if (first.device().kind != DeviceKind::cpu) return false;
    if (first.rank() < 2 || !is_floating(first.dtype()) || !fits(first)) return false;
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
  Gate gate = {};
  nb::object to = {};       ///< while the patch is on
  nb::object handler = {};  ///< that a thread which is tracing asks first
};

/// An entry outlasts its detour, since another thread may be on its way in. Never destroyed, since
/// it holds Python objects.
auto& detours = *new std::unordered_map<PyObject*, Detour>;
nb::ft_mutex detours_mutex;
int tracers = 0;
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

nb::object as_tuple(std::span<PyObject* const> positional) {
  nb::object arguments = nb::steal(PyTuple_New(std::ssize(positional)));
  if (!arguments) throw nb::python_error();
  for (std::size_t i = 0; i < positional.size(); ++i)
    PyTuple_SET_ITEM(arguments.ptr(), i, Py_NewRef(positional[i]));
  return arguments;
}

/// The keywords of a vectorcall, whose values follow the positional arguments.
nb::dict as_dict(std::span<PyObject* const> positional, PyObject* names) {
  nb::dict keywords;
  if (names == nullptr) return keywords;
  PyObject* const* value = positional.data() + positional.size();
  for (const nb::handle name : nb::borrow<nb::tuple>(names)) keywords[name] = nb::handle(*value++);
  return keywords;
}

PyObject* enter(PyObject* function, PyObject* const* arguments, std::size_t count,
                PyObject* names) {
  const Detour detour = detour_of(function);
  const std::span positional(arguments, static_cast<std::size_t>(PyVectorcall_NARGS(count)));
  try {
    if (detour.handler && Recording::is_active()) {
      nb::object result =
          detour.handler(nb::handle(function), as_tuple(positional), as_dict(positional, names));
      if (!result.is(Py_NotImplemented)) return result.release().ptr();
    }
    if (detour.to && !is_on_detour && detour.gate.admits(positional)) {
      is_on_detour = true;
      PyObject* result = PyObject_Vectorcall(detour.to.ptr(), arguments, count, names);
      is_on_detour = false;
      if (result != Py_NotImplemented) return result;
      Py_DECREF(result);
    }
    return detour.own != nullptr
               ? detour.own(function, arguments, count, names)
               : Py_TYPE(function)->tp_call(
                     function, as_tuple(positional).ptr(),
                     names != nullptr ? as_dict(positional, names).ptr() : nullptr);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

/// From Python 3.11, a hot call of a built-in skips the vectorcall pointer, but only if the flags
/// of its definition are exactly the usual ones. METH_COEXIST means nothing once a function exists.
void set_unusual_flags(PyObject* function, bool is_unusual) {
  PyMethodDef* definition = nullptr;
  if (PyCFunction_Check(function))
    definition = reinterpret_cast<PyCFunctionObject*>(function)->m_ml;
  if (Py_IS_TYPE(function, &PyMethodDescr_Type))
    definition = reinterpret_cast<PyMethodDescrObject*>(function)->d_method;
  if (definition == nullptr) return;
  definition->ml_flags =
      is_unusual ? definition->ml_flags | METH_COEXIST : definition->ml_flags & ~METH_COEXIST;
}

// The caller of these holds the lock.

void refresh(PyObject* function, const Detour& detour) {
  const bool is_intercepted = detour.handler && tracers > 0;
  if (detour.handler) set_unusual_flags(function, is_intercepted);
  __atomic_store_n(&entry_of(function), detour.to || is_intercepted ? enter : detour.own,
                   __ATOMIC_RELEASE);
}

void refresh_all() {
  for (const auto& [function, detour] : detours) {
    if (detour.handler) refresh(function, detour);
  }
}

Detour& detour_for(nb::handle function) {
  const auto [found, is_new] = detours.try_emplace(function.ptr(), Detour{entry_of(function)});
  if (is_new) function.inc_ref();
  return found->second;
}

void open_detour(nb::handle function, nb::object to, const Shortcut* framework,
                 Index fewest_matrices, Index fewest_entries, Index longest_side) {
  const nb::ft_lock_guard lock(detours_mutex);
  Detour& detour = detour_for(function);
  if (detour.to) throw ValueError("patch: the function is redirected already");
  detour.gate = {framework, fewest_matrices, fewest_entries, longest_side};
  detour.to = std::move(to);
  refresh(function.ptr(), detour);
}

void close_detour(nb::handle function) {
  const nb::ft_lock_guard lock(detours_mutex);
  Detour& detour = detours.at(function.ptr());
  detour.to = {};
  refresh(function.ptr(), detour);
}

void intercept(nb::handle functions, const nb::object& handler) {
  const nb::list all(functions);
  const nb::ft_lock_guard lock(detours_mutex);
  for (const nb::handle function : all) detour_for(function).handler = handler;
  refresh_all();
}

}  // namespace

Interception::Interception() {
  const nb::ft_lock_guard lock(detours_mutex);
  if (tracers++ == 0) refresh_all();
}

// NOLINTNEXTLINE(*-exception-escape): `entry_of` has accepted each function that has a detour
Interception::~Interception() {
  const nb::ft_lock_guard lock(detours_mutex);
  if (--tracers == 0) refresh_all();
}

void bind_detours(nb::module_& module) {
  using nb::arg;
  module.def("open_detour", open_detour, arg(), arg(), arg().none(), arg(), arg(), arg());
  module.def("close_detour", close_detour);
  module.def("intercept", intercept);
}

}  // namespace lanewise::bindings
