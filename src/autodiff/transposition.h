// From tangents to gradients.
#pragma once

#include "ir/graph.h"

namespace lanewise {

/// The cotangents of the linear values `from`, given those of `to`. It records the transpose of
/// each linear step among the graph's first `count`, in reverse order.
Values pulled_back(Graph& graph, Index count, const Values& to, const Values& seeds,
                   const Values& from);

}  // namespace lanewise
