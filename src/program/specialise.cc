#include "ir/entries.h"
#include "ir/rewrite.h"
#include "program/executable.h"

namespace lanewise {
namespace {

/// The graph that stands for a step, or null if the step runs as it is.
Region expansion_of(const Step& step) {
  if (!step.regions.empty()) return step.regions.front();
  const Operation& operation = *step.operation;
  // With an optional operand, as a pencil's second matrix, `run` only replays the body.
  const bool has_optional = operation.inputs[1].optional && step.inputs[1];
  if (operation.body == nullptr || (operation.run != nullptr && !has_optional)) return nullptr;
  const auto body = body_of(step);
  report_first_failure(*body);
  return body;
}

Values inlined(Graph& graph, const Step& step, const Values& inputs) {
  const Region body = expansion_of(step);
  if (!body) return repeat(graph, step, inputs);
  ValueMap copies(*body);
  copies.set(body->arguments, inputs);
  for (const Step& inner : body->steps) {
    copies.set(inner.results, inlined(graph, inner, copies.get(inner.inputs)));
  }
  Values results;
  for (const Value& x : step.results) {
    const Value found = x == step.info() ? body->info : body->outputs[results.size()];
    results.push_back(or_zeros(graph, copies.get(found), x.type()));
  }
  return results;
}

std::vector<int> count_readers(const Graph& graph) {
  std::vector<int> readers(graph.nodes.size());
  const auto count = [&](const Values& values) {
    for (const Value& x : values) {
      if (x) ++readers[x.id];
    }
  };
  for (const Step& step : graph.steps) count(step.inputs);
  count(graph.outputs);
  return readers;
}

/// c ± a b as one call, if nothing else reads the product. Otherwise the step as it is.
Step with_product_folded(const Step& step, const std::vector<int>& readers) {
  if (step.operation != &primitives::combine || !step.inputs[1] || step.inputs[2]) return step;
  const auto& weights = step.get<TermWeights>();
  for (const int own : {1, 0}) {
    const Value x = step.inputs[own];
    const auto product = x.made_by(primitives::product);
    const float sign = weights[own].below;
    if (!product || readers[x.id] > 1 || x != x.plain() || weights[1 - own] != Weights{} ||
        weights[own] != Weights{sign, sign, sign} || std::abs(sign) != 1) {
      continue;
    }
    return {.operation = &ops::matmul,
            .inputs = {product->inputs[0], product->inputs[1], step.inputs[1 - own]},
            .attributes = Flags{.alpha = product->get<Alpha>() * double{sign}},
            .results = step.results};
  }
  return step;
}

}  // namespace

std::shared_ptr<const Graph> specialise(const Graph& graph, std::span<const Axes> axes) {
  const auto axes_at = [&](int place) { return axes.empty() ? kAllAxes : axes[place]; };
  const auto flat = std::make_shared<Graph>(graph.real, axes_at(0));
  ValueMap copies(graph);
  for (int i = 0; i < graph.arguments.size(); ++i) {
    const Value x = graph.arguments[i];
    if (!graph.reads(i)) continue;
    copies.set({x},
               {flat->add_argument({x.dtype(), x.shape(), axes_at(1 + flat->arguments.size())})});
  }
  const int first_output = 1 + flat->arguments.size();
  // A tile has no use for that step, and a sum over the batch is better moved into them.
  const bool folds =
      !axes.empty() &&
      std::ranges::all_of(axes.subspan(first_output), [&](Axes kept) { return kept == axes[0]; });
  const std::vector<int> readers = count_readers(graph);
  for (const Step& given : graph.steps) {
    const Step step = folds ? with_product_folded(given, readers) : given;
    copies.set(step.results, inlined(*flat, step, copies.get(step.inputs)));
  }
  for (const Value& output : graph.outputs) {
    if (!output) continue;
    const Value x = copies.get(output);
    const Value total = sum_over_batch(x, axes_at(first_output + flat->outputs.size()));
    flat->outputs.push_back(total == x ? x : reoriented(total));
  }
  flat->info = copies.get(graph.info);
  flat->eliminate_dead_steps();
  return flat;
}

}  // namespace lanewise
