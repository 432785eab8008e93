// The derivative of a graph is a graph. Tangents come from the operations' rules, and gradients
// from transposing those, so that each derivative is written once.
#pragma once

#include "ir/operation.h"

namespace lanewise {

enum class Mode : std::uint8_t { jvp, vjp };

/// Which derivative of a graph is wanted.
struct Request {
  Mode mode;
  std::vector<bool> moving = {};  ///< by argument: it has a tangent, or gets a gradient
  std::vector<bool> seeded = {};  ///< by output: it gets a tangent, or has a cotangent
  /// For the graph of a single call: the type of each result, saved ones too, that is passed in and
  /// so need not be computed again.
  std::vector<std::optional<ValueType>> residuals = {};
  bool kept = true, first_order = false;  ///< as in `Point`
  /// An item whose cotangents are all zero has been masked, and gets gradients of zero.
  bool masks_items = true;
};

/// The arguments are those of `primal`, then the residuals, then a tangent for each argument or a
/// cotangent for each output. The outputs are a tangent for each output, or a gradient for each
/// argument. Any of these is absent if it was not asked for, and so is an output that is zero.
/// Throws `NoDerivative`.
std::shared_ptr<Graph> differentiate(const Graph& primal, const Request& request);

/// The graph that a `jvp` or a `jacobian` stands for. `first_order` is as in `Point`.
std::shared_ptr<Graph> expanded(const Step& step, bool first_order);

}  // namespace lanewise
