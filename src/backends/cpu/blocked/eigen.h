// The Hermitian eigensolver, one matrix at a time.
#pragma once

#include "backends/cpu/simd/schedule.h"

namespace lanewise::cpu::LANEWISE_TARGET {

/// With `v` absent, computes the values alone.
void blocked_eigh(const EighTask& task, const Chunk& chunk);

Cost blocked_eigh_cost(const EighTask& task);

}  // namespace lanewise::cpu::LANEWISE_TARGET
