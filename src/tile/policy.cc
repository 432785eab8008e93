// Decides between tiles and a replay, call by call.
#include "ir/primitives.h"
#include "tile/runner.h"

namespace lanewise {
namespace {

Index entries_of(const Values& values) {
  Index total = 0;
  for (const Value& x : values) total += x ? x.size() * (is_complex(x.dtype()) ? 2 : 1) : 0;
  return total;
}

bool has_second_precision(const Graph& graph, const std::vector<bool>& alike) {
  const auto is_foreign = [&](const Value& x) {
    return is_complex(x.dtype()) && !is_native_to(graph, x.dtype());
  };
  for (int i = 0; i < graph.outputs.size(); ++i) {
    if (alike[graph.arguments.size() + i] && !is_native_to(graph, graph.outputs[i].dtype()))
      return true;
  }
  return std::ranges::any_of(graph.arguments, is_foreign) ||
         std::ranges::any_of(graph.steps, [&](const Step& step) {
           return std::ranges::any_of(step.results, is_foreign);
         });
}

}  // namespace

std::string against_tiles(const Graph& graph, const std::vector<bool>& alike) {
  if (has_second_precision(graph, alike))
    return "a tile has complex values, and sums over the batch, in one precision only";

  // Above 63 entries separate calls vectorise well, so a tile must save memory traffic to pay.
  constexpr Index kFewEntries = 63;
  // Above this side a matrix fills vectors by itself, and a tile of them overflows L2.
  constexpr Index kLargestSide = 24;
  // A tile has room for every long value, for at least a vector of items.
  constexpr Index kMostEntries = Index{1} << 20;

  Index largest = 0;
  Index held = entries_of(graph.arguments);
  double work = 0, large_work = 0;  // in multiply-adds
  Index saved =
      0;  // what calls would spend on memory and on lanes, in units of moving an entry into a lane
  for (const Value& x : graph.arguments) largest = std::max(largest, entries_of({x}));
  for (const Step& step : graph.steps) {
    const Operation* const operation = step.operation;
    const Value x = step.inputs[0];
    const Index results = entries_of(step.results);
    largest = std::max(largest, entries_of({step.results[0]}));
    if (operation->view != nullptr || step.inputs.empty()) continue;
    const bool is_product = operation == &primitives::product;
    const bool is_brief = is_product || operation == &primitives::combine;
    const bool is_slow = operation == &primitives::map || operation == &primitives::where;
    saved += results * (is_slow ? 4 : 1) + (is_brief ? 0 : entries_of(step.inputs));
    if (operation != &primitives::update) held += results;

    const bool is_cubic = is_product || !operation->is_primitive();
    const Index side = !is_cubic    ? 1
                       : is_product ? step.results[0].cols()
                                    : std::min(x.rows(), x.cols());
    const double own =
        static_cast<double>(is_cubic ? x.size() : results) * static_cast<double>(side);
    work += own;
    if (is_cubic && std::min({x.rows(), x.cols(), side}) > kLargestSide) large_work += own;
  }
  if (2 * large_work > work)
    return "most of its work is on matrices that fill vectors by themselves";
  if (largest > kFewEntries &&
      saved < 3 * (entries_of(graph.arguments) + entries_of(graph.outputs)))
    return "so few steps would not repay moving these items into lanes";
  return held > kMostEntries && largest > 576 ? "its items are too long for a tile" : "";
}

}  // namespace lanewise
