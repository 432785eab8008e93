// The parts of the extension module.
#pragma once

#include <nanobind/nanobind.h>

#include <string>

namespace lanewise::bindings {

void bind_declarations(nanobind::module_& module);
void bind_numpy(nanobind::module_& module);
void bind_dlpack(nanobind::module_& module);
void bind_xla(nanobind::module_& module);

/// Registers what the library's `lanewise_make_backend` returns, unless its name is taken already.
/// Threads that race to load one library take turns, by holding the GIL.
void load_backend(const std::string& path);

}  // namespace lanewise::bindings
