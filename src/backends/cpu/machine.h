// Which instruction sets this machine has.
#pragma once

#include <string_view>

namespace lanewise::cpu {

/// Whether it has every extension that the kernels of that name may use.
bool machine_runs(std::string_view target);

}  // namespace lanewise::cpu
