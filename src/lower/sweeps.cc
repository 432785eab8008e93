#include "lower/sweeps.h"

#include <ranges>

#include "ir/primitives.h"

namespace lanewise {
namespace {

constexpr Index kShortestSweep = 16, kMostRows = 16;
/// Bounds the recursion that computes an entry.
constexpr int kLongestChain = 256;

/// How all the readers of a node go through it.
struct Reading {
  const Step* product = nullptr;  ///< in whose sweep, unless they do not agree
  bool is_down_columns = false;
  int distance = 0;  ///< in steps, from the product
};

bool is_long_gram(const Step& step) {
  const Value a = step.inputs[0];
  return step.operation == &primitives::product && a == step.inputs[1].transposed() &&
         a.dtype() == a.graph->real && a.node().shape.is_matrix() && a.rows() <= kMostRows &&
         a.cols() >= std::max(kShortestSweep, 2 * a.rows());
}

}  // namespace

Marks swept_nodes(const Graph& graph, FunctionRef<bool(const Step&)> can_defer) {
  std::vector<std::optional<Reading>> readings(graph.nodes.size());
  const auto read = [&](const Value& x, Reading how) {
    if (!x) return;
    how.is_down_columns = how.is_down_columns != x.is_transposed;
    const Reading known = readings[x.id].value_or(how);
    if (known.product != how.product || known.is_down_columns != how.is_down_columns)
      how.product = nullptr;
    how.distance = std::max(how.distance, known.distance);
    readings[x.id] = how;
  };
  const auto joins_sweep = [&](const Step& step, const Reading& how) {
    const Extents shape = step.results[0].shape();
    const int axis = kMaxItemRank - (how.is_down_columns ? 2 : 1);
    if (how.product == nullptr || how.distance == kLongestChain || !shape.is_matrix() ||
        shape[axis] == 1)
      return false;
    if (step.operation == &primitives::concatenate) return step.get<JoinedAxis>().axis != axis;
    return (is_entrywise(step.operation) || step.operation == &primitives::where) &&
           can_defer(step);
  };

  Marks swept(graph.nodes.size());
  for (const Value& x : graph.outputs) read(x, {});
  for (const Step& step : graph.steps | std::views::reverse) {
    const int result = step.results[0].id;
    Reading how = readings[result].value_or(Reading());
    if (is_long_gram(step)) {
      read(step.inputs[0], {&step});
      continue;
    }
    swept[result] = joins_sweep(step, how);
    if (swept[result]) swept[how.product->results[0].id] = true;
    ++how.distance;
    for (const Value& x : step.inputs) read(x, swept[result] ? how : Reading());
  }
  return swept;
}

}  // namespace lanewise
