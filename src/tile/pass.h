// Brings stacks of any type and layout to a tile runner.
#pragma once

#include "core/call.h"
#include "tile/runner.h"

namespace lanewise {

/// What a tile cannot address goes through temporaries, a slab of the batch at a time. An output
/// with a smaller batch gets a sum.
void run_in_tiles(const Call& call, TileRunner& runner, const Shape& batch,
                  std::span<const ConstView> inputs, std::span<const View> outputs,
                  const Status& status);

}  // namespace lanewise
