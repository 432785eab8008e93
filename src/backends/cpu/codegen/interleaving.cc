#include "backends/cpu/codegen/generate.h"

namespace lanewise::cpu {

int best_interleaving(const ssa::Program&, const Emitter::Machine&) { return 1; }

}  // namespace lanewise::cpu
