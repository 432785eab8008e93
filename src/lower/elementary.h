// The functions of a MapTask, as scalar SSA.
#pragma once

#include "lanewise/map_tasks.h"
#include "lower/builder.h"

namespace lanewise {

/// function(x, y) in the builder's real type, for any function but `where`. If it takes only x,
/// then y is kNone. An item with a rare argument, such as a huge angle, is doubted.
ssa::Id record_function(ssa::Builder& builder, EntryFunction function, ssa::Id x, ssa::Id y);

/// Whether it takes only a few instructions.
bool is_plain_arithmetic(EntryFunction function);

}  // namespace lanewise
