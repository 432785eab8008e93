// Shows Python the operations' declarations, and the records of their derivatives.
#pragma once

#include <nanobind/nanobind.h>

namespace lanewise::bindings {

void bind_declarations(nanobind::module_& module);

}  // namespace lanewise::bindings
