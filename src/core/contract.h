// Products and sums over a batch, as tasks.
#pragma once

#include "core/call.h"

namespace lanewise {

/// Runs a product. Where one factor is shared, the stack of the other becomes one long matrix.
void multiply(const Call& call, MatmulTask task);

/// Runs a product summed over the batch axes that `c` lacks or holds with length 1.
/// `add` is absent, or exactly `c`.
void contract(const Call& call, const MatmulTask& task);

/// Adds `from` to `to`, summed over the axes that `to` lacks or holds with length 1.
void add_sum(const Call& call, const ConstView& from, const View& to);

}  // namespace lanewise
