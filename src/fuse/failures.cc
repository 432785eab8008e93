#include "fuse/failures.h"

#include <set>

#include "autodiff/masking.h"
#include "core/message.h"
#include "ir/entries.h"
#include "lanewise/error.h"

namespace lanewise {
namespace {

/// Liveness, entry by entry: for each node that the outputs depend on, the mask under which they
/// do.
class Liveness {
 public:
  /// Goes back as far as the step `first`.
  Liveness(Graph& graph, const Values& outputs, int first) : graph_(graph) {
    for (const Value& x : outputs) join(x, {});
    for (auto i = static_cast<int>(graph.steps.size()) - 1; i > first; --i) {
      if (const auto mask = of(graph.steps[i].results)) visit(Step(graph.steps[i]), *mask);
    }
  }

  /// The mask of a step's one result, or whether any of several is live. None if all are dead.
  [[nodiscard]] std::optional<Value> of(const Values& results) const {
    std::optional<Value> all;
    for (const Value& x : Values(results)) {
      const auto found = x ? masks_.find(x.id) : masks_.end();
      if (found == masks_.end()) continue;
      const Value mask = results.size() > 1 ? masks::reduced(found->second, {}) : found->second;
      all = all ? masks::either(*all, mask) : mask;
    }
    return all;
  }

 private:
  void join(const Value& x, Value mask) {
    if (!x) return;
    mask = mask.viewed(x.is_transposed, false);
    const auto [known, is_new] = masks_.emplace(x.id, mask);
    if (!is_new) known->second = masks::either(known->second, mask);
  }

  void visit(const Step& step, const Value& mask) {
    const Operation* const operation = step.operation;
    const Values& inputs = step.inputs;
    if (operation == &primitives::where) {
      join(inputs[0], masks::reduced(mask, inputs[0].shape()));
      if (inputs[1]) join(inputs[1], masks::on_side(inputs[0], true, mask));
      if (inputs[2]) join(inputs[2], masks::on_side(inputs[0], false, mask));
    } else if (!mask || mask.size() == 1) {
      for (const Value& x : inputs) join(x, mask);
    } else if (is_entrywise(operation)) {
      for (const Value& x : inputs) join(x, x ? masks::reduced(mask, x.shape()) : x);
    } else if (operation == &primitives::product) {
      join(inputs[0], broadcast(masks::reduced(mask, {mask.rows(), 1}), inputs[0].shape()));
      join(inputs[1], broadcast(masks::reduced(mask, {1, mask.cols()}), inputs[1].shape()));
    } else if (only_moves_entries(operation) || operation == &primitives::sum) {
      const Values moved = operation->transpose(step, {masks::counts(graph_, mask, mask.shape())});
      for (int i = 0; i < inputs.size(); ++i) {
        const bool is_index = operation == &primitives::take && i == 1;
        if (is_index || moved[i]) join(inputs[i], is_index ? mask : moved[i]);
      }
    } else {
      for (const Value& x : inputs) join(x, masks::reduced(mask, {}));
    }
  }

  Graph& graph_;
  std::unordered_map<int, Value> masks_;  // by node
};

/// The hazard's `info`, but 0 if what failed is dropped.
Value live_info(Graph& graph, const Hazard& hazard, const Value& mask) {
  if (hazard.info) return mask ? where(masks::reduced(mask, {}), hazard.info) : hazard.info;
  const Value wrong = masks::reduced(masks::on_side(hazard.ok, false, mask), {});
  return where(wrong, filled(graph, {DType::int32}, 1));
}

}  // namespace

std::vector<Hazard> live_hazards(Graph& graph, const Values& outputs,
                                 std::span<const Hazard> hazards) {
  if (hazards.empty()) return {};
  const auto step_of = [](const Hazard& hazard) { return hazard.guarded[0].node().step; };
  const Liveness liveness(graph, outputs, step_of(std::ranges::min(hazards, {}, step_of)));
  std::vector<Hazard> live;
  std::set<std::pair<int, int>> seen;  // a step that was recorded twice counts once
  for (const Hazard& hazard : hazards) {
    const auto mask = liveness.of(hazard.guarded);
    if (!mask || !seen.emplace(step_of(hazard), hazard.info.id).second) continue;
    live.push_back({hazard.guarded,
                    live_info(graph, hazard, *mask),
                    {},
                    hazard.largest_info,
                    hazard.description});
  }
  return live;
}

Failures live_failures(Graph& graph, const Values& outputs, std::span<const Hazard> hazards,
                       const std::string& function) {
  const std::vector<Hazard> live = live_hazards(graph, outputs, hazards);
  Index stride = Failures().stride;
  for (const Hazard& hazard : live) {
    while (stride <= hazard.largest_info) stride *= 10;
  }
  if (stride * (std::ssize(live) + 1) > std::numeric_limits<std::int32_t>::max()) {
    throw ValueError(message(function, ": it has too many steps on such large matrices"));
  }
  Failures failures{.stride = static_cast<std::int32_t>(stride)};
  for (const Hazard& hazard : live) {
    failures.hazards.push_back(hazard.description);
    failures.info = first_failure(failures.info, hazard.info,
                                  failures.stride * static_cast<int>(failures.hazards.size()));
  }
  return failures;
}

}  // namespace lanewise
