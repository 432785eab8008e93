// Scalar SSA as machine code, with an item in each lane.
#pragma once

#include <optional>

#include "backends/cpu/codegen/emitter.h"
#include "core/memory.h"

namespace lanewise::cpu {

struct Layout {
  Index stride = 0;  ///< the bytes from one entry of a tile to the next
  /// Cache lines for each pass to fetch, counted from its own first item of an operand.
  struct Lines {
    int operand, first, count;
  };
  std::vector<Lines> prefetched = {};
};

struct MachineCode {
  std::shared_ptr<const std::byte> memory;
  std::vector<Segment*> segments;  ///< one for each of `ssa::segments_of`
  AlignedMemory constants;
  Index frame_bytes = 0;  ///< that a pass needs
};

/// None if the system denies executable memory.
std::optional<MachineCode> generate(const ssa::Program& program, const Layout& layout,
                                    Emitter& emitter);

}  // namespace lanewise::cpu
