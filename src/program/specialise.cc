#include "autodiff/differentiate.h"
#include "ir/dependence.h"
#include "ir/derivatives.h"
#include "ir/entries.h"
#include "ir/loops.h"
#include "ir/rewrite.h"
#include "program/executable.h"

namespace lanewise {
namespace {

/// The graph that stands for a step, or null if the step runs as it is.
Region expansion_of(const Step& step) {
  if (is_derivative(step)) return expanded(step, true);
  if (!step.regions.empty()) return step.regions.front();
  const Operation& operation = *step.operation;
  // With an optional operand, as a pencil's second matrix, `run` only replays the body.
  const bool has_optional = operation.inputs[1].optional && step.inputs[1];
  if (operation.body == nullptr || (operation.run != nullptr && !has_optional)) return nullptr;
  const auto body = body_of(step);
  report_first_failure(*body);
  return body;
}

/// Records steps in a graph with their composites inlined, and loops in the form in which they run.
class Inliner {
 public:
  /// In a loop's body, `gate` says whether the item makes the trip.
  explicit Inliner(Graph& graph, const Value& gate = {}) : graph_(graph), gate_(gate) {}

  /// Adds a step's results to `copies`, if any is needed.
  void add(const Step& step, const Marks& is_needed, ValueMap& copies) {
    const Marks wanted = marks_of(step.results, is_needed);
    if (std::ranges::count(wanted, true) == 0) return;
    const Values inputs = copies.get(step.inputs);
    if (step.operation == &primitives::loop)
      return copies.set(step.results, loop(step, inputs, wanted));
    const Region body = expansion_of(step);
    if (!body) return copies.set(step.results, repeat(graph_, step, inputs));
    const ValueMap inner =
        region(*body, inputs, is_derivative(step) ? wanted : Marks(body->outputs.size(), true));
    for (int i = 0; i < step.results.size(); ++i) {
      const Value x = step.results[i];
      copies.set({x}, {or_zeros(graph_, inner.get(x == step.info() ? body->info : body->outputs[i]),
                                x.type())});
    }
  }

 private:
  ValueMap region(const Graph& body, const Values& arguments, const Marks& wanted) {
    ValueMap copies(body);
    copies.set(body.arguments, arguments);
    const Marks is_needed = needed_nodes(body, wanted, Dependence::any);
    for (const Step& step : body.steps) add(step, is_needed, copies);
    return copies;
  }

  /// With only the operands and results that are needed.
  Values loop(const Step& step, Values inputs, Marks wanted) {
    const auto& form = step.get<Loop>();
    const Graph& body = body_of_loop(step);
    const Marks operands = needed_operands(step, wanted, Dependence::any);
    std::copy_n(operands.begin(), form.carries, wanted.begin());

    // An item that has left the outer loop must not keep an inner one going.
    Value count = inputs[form.operands()];
    if (gate_ && form.stops) {
      inputs.set(0, where(gate_, inputs[0]));
    } else if (gate_ && (count || has_uneven_loop(body))) {
      count = where(
          gate_, count ? count : filled(graph_, {DType::int64}, static_cast<double>(form.length)));
    }
    Axes batch = count ? count.node().varies : 0;
    for (int i = 0; i < form.operands(); ++i) batch |= operands[i] ? inputs[i].node().varies : 0;

    NewLoop made(graph_, form, count, batch);
    Values arguments;
    for (int i = 0; i < form.operands(); ++i) {
      if (operands[i]) arguments.set(i, made.add_like(step, i, inputs[i]));
    }
    const Value trip = made.body().add_node({{DType::int64, {}, 0}});
    Value is_made = form.stops ? arguments[0] : Value();
    if (count) {
      const Value is_below = map(EntryFunction::less, trip, made.constant(count));
      is_made = is_made ? where(is_made, is_below) : is_below;
    }
    const Values outputs =
        Inliner(made.body(), is_made).region(body, arguments, wanted).get(body.outputs);
    std::vector<int> stacks(outputs.size());
    for (int i = 0; i < outputs.size(); ++i) {
      if (!wanted[i]) continue;
      i < form.carries
          ? made.set_next(arguments[i],
                          is_made ? where(is_made, outputs[i], arguments[i]) : outputs[i])
          : void(stacks[i] = made.stack(outputs[i], step.results[i].shape()));
    }
    made.record({trip}, {is_made});
    Values results;
    for (int i = 0; i < outputs.size(); ++i) {
      if (wanted[i])
        results.set(i, i < form.carries ? made.last(arguments[i]) : made.stacked(stacks[i]));
    }
    return results;
  }

  Graph& graph_;
  Value gate_;
};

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

std::shared_ptr<const Graph> specialise(const Graph& graph, std::span<const Axes> axes,
                                        bool folds_products) {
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
      folds_products && !axes.empty() &&
      std::ranges::all_of(axes.subspan(first_output), [&](Axes kept) { return kept == axes[0]; });
  const std::vector<int> readers = count_readers(graph);
  const Marks is_needed = needed_nodes(graph, Marks(graph.outputs.size(), true), Dependence::any);
  for (const Step& step : graph.steps)
    Inliner(*flat).add(folds ? with_product_folded(step, readers) : step, is_needed, copies);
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
