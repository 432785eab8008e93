// A Gram matrix A Aᵀ of a few long rows is found in one sweep along them. The steps that only serve
// to make A are fused into that sweep, however often they are read, so A is never stored.
#pragma once

#include "core/function_ref.h"
#include "ir/dependence.h"

namespace lanewise {

/// Marks the results of such products, and of the steps that are fused into them. `can_defer` says
/// whether any entry of a step can be computed where it is read.
Marks swept_nodes(const Graph& graph, FunctionRef<bool(const Step&)> can_defer);

}  // namespace lanewise
