// The parts of the extension module.
#pragma once

#include <nanobind/nanobind.h>

#include <string>

#include "lanewise/view.h"

namespace lanewise {
struct Routine;
}

namespace lanewise::bindings {

void bind_declarations(nanobind::module_& module);
void bind_numpy(nanobind::module_& module);
void bind_dlpack(nanobind::module_& module);
void bind_shortcut(nanobind::module_& module);
void bind_detours(nanobind::module_& module);
void bind_items(nanobind::module_& module);
void bind_routines(nanobind::module_& module);
void bind_xla(nanobind::module_& module);

/// As `run_numpy`, but also None if an operand or `out` is of a subclass, which may have a mask.
nanobind::object run_plain_numpy(std::string_view name, const nanobind::tuple& operands,
                                 const nanobind::dict& flags, nanobind::handle out,
                                 bool return_info);
/// Whether its type derives from `ndarray`.
bool is_numpy_subclass(nanobind::handle object);
/// Absent unless the object is an `ndarray`, of no subclass, that kernels can address.
ConstView plain_numpy_view(nanobind::handle object);

/// The routine that a compiled program names. Throws `ValueError` if this process has none.
const Routine& published_routine(std::string_view key);

/// Registers what the library's `lanewise_make_backend` returns, unless its name is taken already.
/// Threads that race to load one library take turns.
void load_backend(const std::string& path);

}  // namespace lanewise::bindings
