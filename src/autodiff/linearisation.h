// Records a graph's steps again, each with the steps of its tangents.
#pragma once

#include "autodiff/differentiate.h"
#include "ir/dependence.h"

namespace lanewise {

struct Linearised {
  Values primals, tangents;  ///< of the outputs or results. An absent tangent is zero.
};

struct Linearisation {
  /// `residuals` stand in for the results of the last step.
  [[nodiscard]] Linearised of(const Graph& graph, const Values& primals, const Values& tangents,
                              const Marks& wanted, const Values& residuals = {},
                              bool kept = true) const;

  Graph& into;
  /// For a VJP, the tangents' steps need only be fit to be transposed.
  Mode mode = Mode::jvp;
  bool has_many_directions = false;  ///< as in `Point`
};

}  // namespace lanewise
