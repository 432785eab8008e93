// What every entry from Python needs: reading flags, and running without the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "lanewise/lanewise.h"
#include "operations.h"

namespace lanewise::bindings {

namespace nb = nanobind;

nb::tuple as_tuple(const Shape& shape);
nb::object as_tuple(std::span<const nb::object> items);

DType dtype_named(std::string_view name);
CallFlags read_flags(const Row& row, const nb::dict& flags);

/// Releases the GIL for the call, taking it back now and then to see whether Ctrl-C was pressed.
void without_gil(Context context, FunctionRef<void(const Context&)> run);
/// The same, unless the call is brief.
void run_without_gil(Row& row, const Inputs& inputs, const Outputs& outputs, const View& info,
                     const CallFlags& flags, Context context = {});

}  // namespace lanewise::bindings
