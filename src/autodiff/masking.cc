#include "autodiff/masking.h"

#include "ir/entries.h"
#include "ir/loops.h"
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

/// What the mask of a loop's carry must hold, to serve in every trip.
struct CarriedMask {
  bool exists = false, is_uniform = true, is_constant = true;

  /// False if it could hold that already.
  bool widen(const Support& support) {
    const CarriedMask before = *this;
    if (support.mask)
      *this = {true, is_uniform && support.is_uniform(), is_constant && support.is_constant};
    return *this != before;
  }
  friend bool operator==(const CarriedMask&, const CarriedMask&) = default;
};

/// Whether it, or a loop in it, has a `where` on linear values.
bool drops_any(const Graph& graph) {
  return std::ranges::any_of(graph.steps, [](const Step& step) {
    return step.results[0].is_linear() &&
           (step.operation == &primitives::where ||
            (step.operation == &primitives::loop && drops_any(body_of_loop(step))));
  });
}

class Masking {
 public:
  /// Records the steps of `from` in `to`, on arguments with these supports.
  Masking(const Graph& from, Graph& to, const Values& arguments, std::span<const Support> supports)
      : to_(&to), copies_(from), supports_(from.nodes.size()) {
    copies_.set(from.arguments, arguments);
    for (int i = 0; i < std::ssize(supports); ++i) supports_[from.arguments[i].id] = supports[i];
    for (const Step& step : from.steps) {
      if (step.operation == &primitives::loop && step.results[0].is_linear()) {
        follow_loop(step);
        continue;
      }
      Values inputs = copies_.get(step.inputs);
      const Support support = step.results[0].is_linear() ? follow(step, inputs) : Support();
      copies_.set(step.results, repeat(*to_, step, inputs));
      for (const Value& x : step.results) supports_[x.id] = support;
    }
  }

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

  /// Of what stands where a linear value could. Any other is zero.
  [[nodiscard]] Support support_or_none(const Value& x) const {
    return x.is_linear() ? support_of(x) : Support{zeros(*to_, {to_->real})};
  }

  /// Masks go through a loop as further carries, sequences and constants.
  void follow_loop(const Step& loop) {
    const Graph& body = body_of_loop(loop);
    // A carry that starts from zero needs a mask only if something is dropped.
    const bool masks_zeros =
        drops_any(body) || std::ranges::any_of(loop.inputs, [&](const Value& x) {
          return x.is_linear() && support_of(x).mask && !support_of(x).is_constant;
        });
    std::vector<CarriedMask> carried(loop.get<Loop>().carries);
    for (int i = 0; i < std::ssize(carried); ++i) {
      if (body.arguments[i].is_linear() && (masks_zeros || loop.inputs[i].is_linear()))
        carried[i].widen(support_or_none(loop.inputs[i]));
    }
    while (!try_loop(loop, carried)) {
    }
  }

  /// False if a carry's mask turns out to need more room, which it is then given.
  bool try_loop(const Step& loop, std::span<CarriedMask> carried) {
    const Graph& body = body_of_loop(loop);
    const int carries = loop.get<Loop>().carries;
    NewLoop made(*to_, loop.get<Loop>(), copies_.get(count_of_loop(loop)));
    Values arguments;
    std::vector<Support> given(body.arguments.size());
    for (int i = 0; i < body.arguments.size(); ++i) {
      const Value x = loop.inputs[i];
      arguments.push_back(made.add_like(loop, i, cleared(x)));
      if (i < carries ? !carried[i].exists : !x.is_linear() || !support_of(x).mask) continue;
      const Support own = support_or_none(x);
      const bool is_uniform = i < carries ? carried[i].is_uniform : own.is_uniform();
      const Value mask = masks::counts(*to_, own.mask, is_uniform ? Extents() : x.shape());
      given[i] = {!is_uniform   ? made.add_like(loop, i, mask)
                  : i < carries ? made.carry(mask)
                                : made.constant(mask),
                  i < carries ? carried[i].is_constant : own.is_constant};
    }
    const Masking inner(body, made.body(), arguments, given);
    bool has_widened = false;
    for (int i = 0; i < carries; ++i)
      has_widened |=
          body.outputs[i].is_linear() && carried[i].widen(inner.support_of(body.outputs[i]));
    if (has_widened) return false;

    std::vector<std::array<int, 2>> stacks(body.outputs.size(), {-1, -1});  // a value and its mask
    for (int i = 0; i < body.outputs.size(); ++i) {
      const Value y = body.outputs[i];
      const Support own = inner.support_or_none(y);
      const auto mask = [&](const Extents& shape) {
        return masks::counts(made.body(), own.mask, shape);
      };
      if (i < carries) {
        made.set_next(arguments[i], inner.cleared(y));
        if (given[i].mask) made.set_next(given[i].mask, mask(given[i].mask.shape()));
        continue;
      }
      stacks[i][0] = made.stack(inner.cleared(y), loop.results[i].shape());
      if (own.mask && !own.is_constant)
        stacks[i][1] = made.stack(mask(y.shape()), loop.results[i].shape());
    }
    made.record();
    for (int i = 0; i < body.outputs.size(); ++i) {
      const Value x = loop.results[i];
      copies_.set({x}, {i < carries ? made.last(arguments[i]) : made.stacked(stacks[i][0])});
      if (stacks[i][1] >= 0) supports_[x.id] = {made.stacked(stacks[i][1])};
      if (i < carries && given[i].mask)
        supports_[x.id] = {made.last(given[i].mask), given[i].is_constant};
    }
    return true;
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

  Graph* to_;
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

  const auto copy = std::make_shared<Graph>(graph.real, graph.batch);
  Graph& masked = *copy;
  for (const Value& x : graph.arguments)
    x ? void(masked.add_argument(x.node())) : masked.arguments.push_back({});
  const Masking masking(graph, masked, masked.arguments, {});
  for (const Value& x : outputs) masked.outputs.push_back(masking.cleared(x));
  if (!seeds.empty()) {
    Values given;
    for (const Value& g : seeds) given.push_back(masking.cleared(g));
    const Value condition = is_unmasked(masked, given, first_order);
    for (Value& x : masked.outputs) x = where(condition, x);
  }
  masked.eliminate_dead_steps();
  return copy;
}

}  // namespace lanewise
