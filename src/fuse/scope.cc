#include "fuse/scope.h"

#include <ranges>

#include "core/message.h"
#include "ir/rewrite.h"
#include "lanewise/error.h"

namespace lanewise {

Scope::Mark Scope::mark() {
  const Recording& recording = Recording::current();
  return {static_cast<int>(recording.graph().steps.size()), recording.hazards_.size()};
}

int Scope::spare_depth() { return Graph::kMaxDepth - Recording::current().depth_; }

Scope::Scope(const Mark& start)
    : recording_(Recording::current()),
      graph_(recording_.graph()),
      start_(start),
      first_step_(mark().steps) {
  if (spare_depth() == 0) {
    throw ValueError(message(recording_.name_, ": loops and derivatives may nest at most ",
                             Graph::kMaxDepth, " deep"));
  }
  ++recording_.depth_;
}

Scope::~Scope() {
  --recording_.depth_;
  recording_.hazards_.resize(std::min(start_.hazards, recording_.hazards_.size()));
  recording_.out_of_scope_.merge(inner(first_step_).second);
}

Value Scope::placeholder(const Value& argument) {
  const Value x = graph_.add_node({argument.type()});
  copies_[placeholders_.emplace_back(x.id)] = argument;
  return x;
}

std::vector<Hazard> Scope::take_hazards(const Values& outputs) {
  std::vector<Hazard> live =
      live_hazards(graph_, outputs, std::span(recording_.hazards_).subspan(start_.hazards));
  recording_.hazards_.resize(start_.hazards);
  return live;
}

std::pair<std::vector<int>, std::unordered_set<int>> Scope::inner(int first) const {
  std::vector<int> steps;
  std::unordered_set<int> nodes(placeholders_.begin(), placeholders_.end());
  for (int i = first; i < std::ssize(graph_.steps); ++i) {
    const Step& step = graph_.steps[i];
    if (i >= first_step_ &&
        std::ranges::none_of(step.inputs, [&](const Value& x) { return nodes.contains(x.id); }))
      continue;
    steps.push_back(i);
    for (const Value& x : step.results) nodes.insert(x.id);
  }
  return {std::move(steps), std::move(nodes)};
}

// A literal is repeated, so that the region can see its numbers. So is a broadcast, which would
// otherwise be stored in full.
Value Scope::copy_of(const Value& x, Graph& region, FunctionRef<Value(const Value&)> capture) {
  if (!copies_.contains(x.id)) {
    const Step* const step = x.node().step < 0 ? nullptr : &graph_.steps[x.node().step];
    if (step != nullptr && step->operation == &primitives::broadcast) {
      copies_[x.id] = repeat(region, *step, {copy_of(step->inputs[0], region, capture)})[0];
    } else {
      const bool is_literal = step != nullptr && step->inputs.empty() && step->regions.empty();
      copies_[x.id] = is_literal ? repeat(region, *step, {})[0] : capture(x.plain());
    }
  }
  return copies_[x.id].viewed_like(x);
}

Values Scope::move_to(Graph& region, const Values& outputs,
                      FunctionRef<Value(const Value&)> capture) {
  std::unordered_set<int> needed;
  for (const Value& x : outputs) needed.insert(x.id);
  const auto is_needed = [&](const Value& x) { return needed.contains(x.id); };
  const std::vector<int> steps = inner(start_.steps).first;
  for (const int i : steps | std::views::reverse) {
    if (std::ranges::none_of(graph_.steps[i].results, is_needed)) continue;
    for (const Value& x : graph_.steps[i].inputs) needed.insert(x.id);
  }

  const auto copies_of = [&](Values values) {
    for (Value& x : values) x = x ? copy_of(x, region, capture) : x;
    return values;
  };
  for (const int i : steps) {
    const Step& step = graph_.steps[i];
    if (std::ranges::none_of(step.results, is_needed)) continue;
    const Values results = repeat(region, step, copies_of(step.inputs));
    for (int k = 0; k < results.size(); ++k) copies_[step.results[k].id] = results[k];
  }
  return copies_of(outputs);
}

Gate::Gate(const Value& is_open)
    : recording_(Recording::current()), outer_(std::exchange(recording_.gate_, applied(is_open))) {}

Value Gate::applied(const Value& x) {
  const Value gate = Recording::current().gate_;
  return gate ? map(EntryFunction::minimum, gate, x) : x;
}

}  // namespace lanewise
