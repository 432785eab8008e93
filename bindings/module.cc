// The private extension module, lanewise._core.
#include "module.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "backends/cpu/blas.h"
#include "python_call.h"

namespace lanewise::bindings {
namespace {

void raise_lin_alg_error(const LinAlgError& error) {
  const LinAlgError::Report& report = error.report();
  const nb::bytes info(report.info.data(), report.info.size() * sizeof(std::int32_t));
  const nb::object type = nb::module_::import_("lanewise._errors").attr("LinAlgError");
  const nb::object raised =
      type.attr("_from_report")(error.what(), report.index, report.batch_shape, info);
  PyErr_SetObject(type.ptr(), raised.ptr());
}

/// nanobind already maps `ValueError`, `OutOfMemory` and `BackendError` by their standard bases.
void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const TypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const NoDerivative& error) {
    PyErr_SetString(PyExc_NotImplementedError, error.what());
  } catch (const LinAlgError& error) {
    raise_lin_alg_error(error);
  }
}

/// glibc gives large blocks back to the system as they are freed, and to fault their pages in again
/// can cost five times a kernel. It keeps blocks up to the size of the largest that it has given
/// back, to a limit of 32 MiB, and twice that in all: see M_MMAP_THRESHOLD in mallopt(3). No hook
/// reaches the results that XLA allocates, and this does. It touches one page.
void let_malloc_reuse_results() {
#ifdef __GLIBC__
  constexpr std::size_t kNearlyTheLimit = (std::size_t{32} << 20U) - (std::size_t{128} << 10U);
  void* volatile block = std::malloc(kNearlyTheLimit);
  std::free(block);
#endif
}

void bind_configuration(nb::module_& module) {
  module.def("set_num_threads", set_num_threads);
  module.def("get_num_threads", get_num_threads);
  module.def("backends", [] {
    std::vector<std::string_view> names;
    for (const Backend* backend : backends()) names.push_back(backend->name());
    return names;
  });
  module.def("blas", [] { return std::string_view(cpu::blas().name); });
  module.def("load_backend", load_backend);
  module.def("get_backend", [] { return default_backend().name(); });
  module.def("set_backend", [](std::string_view name) { set_default_backend(find_backend(name)); });
}

}  // namespace
}  // namespace lanewise::bindings

NB_MODULE(_core, module) {
  nanobind::register_exception_translator(lanewise::bindings::translate);
  nanobind::set_leak_warnings(false);  // a Shortcut and its adapter hold each other to the end
  lanewise::bindings::let_malloc_reuse_results();
  module.attr("version") = LANEWISE_VERSION;
  lanewise::bindings::bind_configuration(module);
  lanewise::bindings::bind_declarations(module);
  lanewise::bindings::bind_numpy(module);
  lanewise::bindings::bind_dlpack(module);
  lanewise::bindings::bind_shortcut(module);
  lanewise::bindings::bind_detours(module);
  lanewise::bindings::bind_guards(module);
  lanewise::bindings::bind_items(module);
  lanewise::bindings::bind_programs(module);
#ifdef LANEWISE_JAX
  lanewise::bindings::bind_xla(module);
#endif
}
