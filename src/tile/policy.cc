// Decides between tiles and a replay, call by call.
#include "ir/primitives.h"
#include "lower/sweeps.h"
#include "lower/values.h"
#include "tile/runner.h"

namespace lanewise {
namespace {

/// Above 63 entries separate calls vectorise well, so a tile must save memory traffic to pay.
constexpr Index kFewEntries = 63;
/// Above this side a matrix fills vectors by itself, and a tile of such matrices overflows L2.
constexpr Index kLargestSide = 24;
/// Of all long values together. A tile of them takes up to 64 MiB for each thread.
constexpr Index kMostLongEntries = Index{1} << 20;
/// The same with loops, whose replay would cost a call for each step of each trip.
constexpr Index kMostLongEntriesWithLoops = Index{1} << 24;
/// More would take over a gigabyte to compile.
constexpr Index kMostInstructions = Index{1} << 24;

Index entries_of(const Values& values) {
  Index total = 0;
  for (const Value& x : values) total += x ? x.size() * (is_complex(x.dtype()) ? 2 : 1) : 0;
  return total;
}

bool has_foreign_complex(const Graph& graph) {
  const auto has_foreign = [&](const Values& values) {
    return std::ranges::any_of(values, [&](const Value& x) {
      return is_complex(x.dtype()) && !is_native_to(graph.real, x.dtype());
    });
  };
  return has_foreign(graph.arguments) || std::ranges::any_of(graph.steps, [&](const Step& step) {
           return has_foreign(step.results) ||
                  (!step.regions.empty() && has_foreign_complex(*step.regions[0]));
         });
}

bool has_second_precision(const Graph& graph, const std::vector<bool>& alike) {
  for (int i = 0; i < graph.outputs.size(); ++i) {
    if (alike[graph.arguments.size() + i] && !is_native_to(graph.real, graph.outputs[i].dtype()))
      return true;
  }
  return has_foreign_complex(graph);
}

/// Rough measures of a graph, for one item.
struct Load {
  Index largest = 0;       ///< the entries of a value
  Index long_entries = 0;  ///< of the values that need arrays
  Index instructions = 0;
  Index saved =
      0;  ///< what calls would spend on memory and lanes, in moves of an entry into a lane
  double work = 0, large_work = 0;  ///< multiply-adds
  bool has_loops = false;

  void add_values(const Values& values, bool are_new = true) {
    for (const Value& x : values) {
      const Index entries = entries_of({x});
      largest = std::max(largest, entries);
      if (are_new && entries > kMostUnrolled) long_entries += entries;
    }
  }

  void add_steps(const Graph& graph, double trips) {
    const Marks is_swept = swept_nodes(graph, [](const Step&) { return true; });
    for (const Step& step : graph.steps) add_step(step, trips, is_swept[step.results[0].id]);
  }

  void add_step(const Step& step, double trips, bool is_swept) {
    const Operation* const operation = step.operation;
    const Value x = step.inputs[0];
    const bool is_in_place = operation == &primitives::update && x;
    add_values(step.results, !is_in_place && !is_swept && operation != &primitives::broadcast);
    if (operation == &primitives::loop) {
      has_loops = true;
      return add_steps(*step.regions[0], trips * static_cast<double>(step.get<Loop>().length));
    }
    if (operation->view != nullptr || step.inputs.empty()) return;

    const Index results = entries_of(step.results);
    const bool is_product = operation == &primitives::product;
    const bool is_brief = is_product || operation == &primitives::combine;
    const bool is_slow = operation == &primitives::map || operation == &primitives::where;
    saved += results * (is_slow ? 4 : 1) + (is_brief ? 0 : entries_of(step.inputs));
    if (only_moves_entries(operation)) return;

    const bool is_cubic = is_product || !operation->is_primitive();
    const Index side = !is_cubic    ? 1
                       : is_product ? step.results[0].cols()
                                    : std::min(x.rows(), x.cols());
    const Index own = (is_cubic ? x.size() : results) * side;
    instructions += std::min(own, kMostUnrolled);
    work += trips * static_cast<double>(own);
    if (is_cubic && std::min({x.rows(), x.cols(), side}) > kLargestSide)
      large_work += trips * static_cast<double>(own);
  }
};

}  // namespace

std::string against_tiles(const Graph& graph, const std::vector<bool>& alike) {
  if (has_second_precision(graph, alike))
    return "a tile has complex values, and sums over the batch, in one precision only";
  Load load;
  load.add_values(graph.arguments);
  load.add_values(graph.outputs);
  load.add_steps(graph, 1);
  if (2 * load.large_work > load.work) return "most of its work is on large matrices";
  if (!load.has_loops && load.largest > kFewEntries &&
      load.saved < 3 * (entries_of(graph.arguments) + entries_of(graph.outputs)))
    return "so few steps would not repay moving these items into lanes";
  if (load.long_entries > (load.has_loops ? kMostLongEntriesWithLoops : kMostLongEntries))
    return "its items are too long for a tile";
  return load.instructions > kMostInstructions ? "its code would be too long" : "";
}

}  // namespace lanewise
