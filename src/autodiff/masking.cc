#include "autodiff/masking.h"

#include "ir/entries.h"
#include "ir/rewrite.h"

namespace lanewise {
namespace masks {

Value counts(Graph& graph, const Value& mask, const Extents& shape) {
  return broadcast(mask ? as_type(mask, graph.real) : filled(graph, {graph.real}, 1), shape);
}

Value either(const Value& a, const Value& b) {
  if (!a || !b) return {};
  if (a == b) return a;
  const Extents shape = (a.size() > 1 ? a : b).shape();
  return map(EntryFunction::maximum, counts(*a.graph, a, shape), counts(*a.graph, b, shape));
}

Value on_side(const Value& condition, bool side, const Value& mask) {
  if (side && !mask && condition.dtype() == DType::boolean) return condition;
  const Extents shape = (mask && mask.size() > 1 ? mask : condition).shape();
  const Value kept = counts(*condition.graph, mask, shape);
  return side ? where(condition, kept) : where(condition, {}, kept);
}

Value reduced(const Value& mask, const Extents& shape) {
  if (!mask || mask.size() == 1) return mask;
  return sum(counts(*mask.graph, mask, mask.shape()), shape);
}

}  // namespace masks

namespace {

/// Where a linear value can be other than zero.
struct Support {
  Value mask = {};
  /// The mask comes from indexing alone. It is not worth carrying through a product or a solver.
  bool is_constant = false;
  /// The value really is zero outside the mask.
  bool is_clear = true;

  [[nodiscard]] bool is_uniform() const { return !mask || mask.size() == 1; }
};

class Masking {
 public:
  explicit Masking(const Graph& from)
      : to_(std::make_shared<Graph>(from.real, from.batch)),
        copies_(from),
        supports_(from.nodes.size()) {
    for (const Value& x : from.arguments) {
      x ? copies_.set({x}, {to_->add_argument(x.node())}) : to_->arguments.push_back({});
    }
    for (const Step& step : from.steps) {
      Values inputs = copies_.get(step.inputs);
      const Support support = step.results[0].is_linear() ? follow(step, inputs) : Support();
      copies_.set(step.results, repeat(*to_, step, inputs));
      for (const Value& x : step.results) supports_[x.id] = support;
    }
  }

  [[nodiscard]] const std::shared_ptr<Graph>& graph() const { return to_; }

  /// The copy of a value, with zeros outside its mask.
  [[nodiscard]] Value cleared(const Value& x) const {
    if (!x || supports_[x.id].is_clear) return copies_.get(x);
    return where(supports_[x.id].mask, copies_.get(x.plain())).viewed_like(x);
  }

 private:
  [[nodiscard]] Support support_of(const Value& x) const {
    Support support = supports_[x.id];
    support.mask = support.mask.viewed(x.is_transposed, false);
    return support;
  }

  /// The support of a linear step's results. It clears those of the `inputs` that must be.
  Support follow(const Step& step, Values& inputs) const {
    // `joint` has the mask of all the linear inputs, if they `agree`.
    Support joint{.is_constant = true};
    bool agree = true;
    bool is_first = true;
    for (const Value& x : step.inputs) {
      if (!x.is_linear()) continue;
      const Support own = support_of(x);
      agree = agree && (is_first || joint.mask == own.mask);
      is_first = false;
      joint = {own.mask, joint.is_constant && (own.is_constant || !own.mask),
               joint.is_clear && own.is_clear};
    }
    const Operation* const operation = step.operation;
    if (operation == &primitives::where || operation == &primitives::update ||
        operation == &primitives::concatenate) {
      return {assembled_mask(step, inputs, agree && joint.is_uniform()),
              joint.is_constant && operation != &primitives::where, joint.is_clear};
    }
    if (agree && !joint.mask) return {};
    if (only_moves_entries(operation)) {
      return {joint.is_uniform() ? joint.mask : moved_mask(step, inputs), joint.is_constant,
              joint.is_clear};
    }
    const bool only_adds = operation == &primitives::sum || operation == &primitives::scatter_add;
    const bool meets_primals = !only_adds && std::ranges::any_of(step.inputs, [](const Value& x) {
      return x && !x.is_linear();
    });
    const bool keeps_constant_mask = is_entrywise(operation) || only_adds;
    if (agree && (is_entrywise(operation) || joint.is_uniform()) &&
        (keeps_constant_mask || !joint.is_constant)) {
      const Value mask =
          joint.is_uniform() ? joint.mask : broadcast(joint.mask, step.results[0].shape());
      return {mask, joint.is_constant, joint.is_clear && !meets_primals};
    }

    for (int i = 0; i < inputs.size(); ++i) {
      if (step.inputs[i].is_linear()) inputs.set(i, cleared(step.inputs[i]));
    }
    if (joint.is_constant && !keeps_constant_mask) return {};
    const Value mask = only_adds                           ? moved_mask(step, inputs)
                       : operation == &primitives::product ? product_mask(step, inputs)
                                                           : united_mask(step);
    return {mask, joint.is_constant, !mask || !meets_primals};
  }

  /// The step itself on the masks of its linear inputs. Any other part of its result is zero.
  [[nodiscard]] Value moved_mask(const Step& step, Values inputs) const {
    const bool has_parts = step.operation == &primitives::concatenate;
    for (int i = 0; i < inputs.size(); ++i) {
      const Value x = step.inputs[i];
      if (x.is_linear()) {
        inputs.set(i, masks::counts(*to_, support_of(x).mask, x.shape()));
      } else if (has_parts) {
        inputs.set(i, zeros(*to_, {to_->real, x.shape()}));
      }
    }
    return to_->record(*step.operation, inputs, {to_->real, step.results[0].shape()},
                       step.attributes);
  }

  /// For a step that takes each entry from one of several inputs.
  [[nodiscard]] Value assembled_mask(const Step& step, const Values& inputs, bool agree) const {
    const bool is_choice = step.operation == &primitives::where;
    const int first = is_choice ? 1 : 0;
    const int count = step.operation == &primitives::concatenate ? inputs.size() : first + 2;
    bool is_whole = true;
    for (int i = first; i < count; ++i) is_whole = is_whole && step.inputs[i].is_linear();
    if (is_whole && agree) return support_of(step.inputs[first]).mask;
    if (!is_choice) return moved_mask(step, inputs);
    const auto side = [&](int i) {
      return masks::on_side(inputs[0], i == 1, support_of(step.inputs[i]).mask);
    };
    return is_whole ? masks::either(side(1), side(2)) : side(step.inputs[1].is_linear() ? 1 : 2);
  }

  /// For a sum, the union of its terms' masks. For any other step, whether any entry is live.
  [[nodiscard]] Value united_mask(const Step& step) const {
    std::optional<Value> all;
    for (const Value& x : step.inputs) {
      if (!x.is_linear()) continue;
      const Value own = support_of(x).mask;
      const Value mask = is_entrywise(step.operation) ? own : masks::reduced(own, {});
      all = all ? masks::either(*all, mask) : mask;
    }
    return all.value_or(Value());
  }

  /// In d b, a row of b that meets only dropped entries of d is dropped too. The rows of the
  /// product are live as those of d are. For a d on the right, all that is transposed.
  Value product_mask(const Step& step, Values& inputs) const {
    const int own = step.inputs[0].is_linear() ? 0 : 1;
    const auto turned = [&](const Value& x) { return x.viewed(own == 1, false); };
    const Value mask = turned(support_of(step.inputs[own]).mask);
    const Value b = turned(inputs[1 - own]);
    const Value live_rows = masks::reduced(mask, {1, mask.cols()}).transposed();
    inputs.set(1 - own, turned(where(broadcast(live_rows, b.shape()), b)));
    const Value rows = masks::reduced(mask, {mask.rows(), 1});
    return turned(rows.size() == 1 ? rows : broadcast(rows, mask.rows(), b.cols()));
  }

  std::shared_ptr<Graph> to_;
  ValueMap copies_;
  std::vector<Support> supports_;  // by the nodes of the original
};

/// Not zero if the item has a seed that is not, or if it is healthy and that matters.
Value is_unmasked(Graph& graph, const Values& seeds, bool first_order) {
  const Value is_seeded = any_nonzero(graph, seeds);
  if (first_order) return is_seeded;
  Values flaws;  // x - x is 0 unless x is NaN or infinite
  for (const Value& x : graph.outputs) {
    if (x && x.size() > 0) flaws.push_back(added(x, x, -1));
  }
  if (flaws.empty()) return is_seeded;
  return where(any_nonzero(graph, flaws), is_seeded, filled(graph, {graph.real}, 1));
}

}  // namespace

std::shared_ptr<Graph> with_masks(Graph& graph, const Values& seeds, bool first_order) {
  const Values outputs = graph.outputs;
  for (const Value& g : seeds) graph.outputs.push_back(g);
  graph.eliminate_dead_steps();

  const Masking masking(graph);
  Graph& masked = *masking.graph();
  for (const Value& x : outputs) masked.outputs.push_back(masking.cleared(x));
  if (!seeds.empty()) {
    Values given;
    for (const Value& g : seeds) given.push_back(masking.cleared(g));
    const Value condition = is_unmasked(masked, given, first_order);
    for (Value& x : masked.outputs) x = where(condition, x);
  }
  masked.eliminate_dead_steps();
  return masking.graph();
}

}  // namespace lanewise
