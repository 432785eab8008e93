// The parts of the extension module.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string>

#include "lanewise/view.h"

namespace lanewise {
class Program;
}

namespace lanewise::bindings {

void bind_declarations(nanobind::module_& module);
void bind_numpy(nanobind::module_& module);
void bind_dlpack(nanobind::module_& module);
void bind_shortcut(nanobind::module_& module);
void bind_detours(nanobind::module_& module);
void bind_guards(nanobind::module_& module);
void bind_items(nanobind::module_& module);
void bind_programs(nanobind::module_& module);
void bind_xla(nanobind::module_& module);

/// A single call's results; or None, with nothing done, if an operand or `out` first needs
/// converting, or is of a subclass, which may have a mask.
nanobind::object run_plain_numpy(std::string_view name, const nanobind::tuple& operands,
                                 const nanobind::dict& flags, nanobind::handle out,
                                 bool return_info);
/// Whether its type derives from `ndarray`.
bool is_numpy_subclass(nanobind::handle object);
/// Absent unless the object is an `ndarray`, of no subclass, that kernels can address.
ConstView plain_numpy_view(nanobind::handle object);

/// The program with this text: one that is still in use, or else parsed. Throws `ValueError`.
std::shared_ptr<const Program> load_program(std::string_view text);

/// While one exists on any thread, the functions given to `_core.intercept` are redirected.
class Interception {
 public:
  Interception();
  Interception(const Interception&) = delete;
  Interception& operator=(const Interception&) = delete;
  ~Interception();
};

/// Registers what the library's `lanewise_make_backend` returns, unless its name is taken already.
/// Threads that race to load one library take turns.
void load_backend(const std::string& path);

}  // namespace lanewise::bindings
