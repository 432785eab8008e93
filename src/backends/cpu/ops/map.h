// The kernel of a MapTask, for the kernels that pass their work to it.
#pragma once

#include "backends/cpu/simd/target.h"
#include "lanewise/backend.h"
#include "lanewise/map_tasks.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

void run_map(const MapTask& task, const Context& context);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
