// Orders a program's instructions so that the processor seldom waits for a result.
#pragma once

#include "backends/cpu/codegen/emitter.h"

namespace lanewise::cpu {

/// The vectors of items to compute at once, from 1 to 4. More fill each other's waits, but they
/// share the registers and the caches.
int best_copies(const ssa::Program& program, const Emitter::Machine& machine);

/// The same results for that many vectors, with a copy of each instruction for each.
ssa::Program scheduled(ssa::Program program, int copies, const Emitter::Machine& machine);

}  // namespace lanewise::cpu
