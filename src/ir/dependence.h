// Which values depend on which. A loop is followed operand by operand, to a fixed point.
#pragma once

#include "ir/graph.h"

namespace lanewise {

/// One for each node, input, argument, result or output.
using Marks = std::vector<bool>;

enum class Dependence : std::uint8_t {
  any,
  smooth,  ///< not by jumps alone, so that there is a derivative
};

Marks marks_of(const Values& values, const Marks& nodes);

/// The nodes on which these outputs depend, and with `Dependence::any` the graph's `info` too.
Marks needed_nodes(const Graph& graph, const Marks& outputs, Dependence kind);
/// The same for a loop's operands. A carry is needed too if a later trip needs it.
Marks needed_operands(const Step& loop, Marks results, Dependence kind);

/// The operands of a loop that depend smoothly on these in some trip, and then its results that do.
std::pair<Marks, Marks> moving_operands(const Step& loop, Marks operands);

}  // namespace lanewise
