// Takes cotangents back through the linear steps of a graph.
#pragma once

#include "ir/rewrite.h"

namespace lanewise {

/// Through those among its first `count` steps. `cotangents` starts with the seeds, and ends with
/// the cotangent of each linear value that no step computes.
void transpose(Graph& graph, Index count, ValueMap& cotangents);

}  // namespace lanewise
