#include "autodiff/linearisation.h"

#include "autodiff/loops.h"
#include "core/message.h"
#include "ir/derivatives.h"
#include "ir/entries.h"
#include "ir/rewrite.h"

namespace lanewise {
namespace {

/// f(x, y) = 0 gives dx = -(∂f/∂x)⁻¹ ∂f/∂y dy. Both factors are taken at the step's own result, so
/// higher orders come back to this rule.
Value implicit_tangent(const Linearisation& linearisation, const Point& at, Values tangents) {
  const Region& equations = at.regions.back();
  const Value x = at.results[0];
  Values point = at.inputs;
  point.set(0, x);
  tangents.set(0, {});
  const Value change = linearisation.of(*equations, point, tangents, {true}).tangents[0];
  if (!change) return {};
  const Step slopes{&primitives::jacobian, point, Moving{1}, {equations}};
  const Value jacobian = linearisation.into.record(slopes, derivative_result_types(slopes))[1];
  return reshape(ops::solve({jacobian, reshape(-change, {x.size(), 1})}, {})[0], x.shape());
}

/// The tangents of one step's results.
Values push_forward(const Linearisation& linearisation, const Point& at, Values tangents) {
  const Operation& operation = *at.operation;
  bool is_linear = true;
  Values replaced = at.inputs;
  for (int i = 0; i < tangents.size(); ++i) {
    tangents.set(i, projected(tangents[i], operation.inputs, i, at.flags()));
    if (i < kEach && (operation.linear >> i & 1U) != 0) {
      replaced.set(i, tangents[i]);
    } else if (tangents[i]) {
      is_linear = false;
    }
  }
  Graph& into = linearisation.into;
  into.precision = at.flags().precision;
  if (operation.rule != nullptr) return operation.rule(at, tangents);
  if (&operation == &primitives::implicit_root)
    return {implicit_tangent(linearisation, at, tangents)};
  if (is_linear)
    return operation.is_primitive() ? repeat(into, at, replaced) : operation(replaced, at.flags());
  if (operation.body == nullptr && at.regions.empty()) {
    throw NoDerivative(
        message(operation.name, ": it has no derivative; detach its argument, or stop gradients"));
  }
  const Region body = at.regions.empty() ? body_of(at) : at.regions.back();
  return linearisation.of(*body, at.inputs, tangents, Marks(body->outputs.size(), true)).tangents;
}

}  // namespace

Linearised Linearisation::of(const Graph& graph, const Values& primals, const Values& tangents,
                             const Marks& wanted, const Values& residuals, bool kept) const {
  ValueMap primal(graph);
  ValueMap tangent(graph);
  primal.set(graph.arguments, primals);
  tangent.set(graph.arguments, tangents);
  const Marks is_useful = needed_nodes(graph, wanted, Dependence::smooth);
  for (const Step& step : graph.steps) {
    Point at{step, kept, into.first_order, has_many_directions};
    at.inputs = primal.get(step.inputs);
    at.results = repeat(into, step, at.inputs);
    primal.set(step.results, at.results);
    Values moves;
    for (int i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] && follows_input(step, i)) moves.set(i, tangent.get(step.inputs[i]));
    }
    if (!moves.any() ||
        std::ranges::none_of(step.results, [&](const Value& x) { return is_useful[x.id]; }))
      continue;

    if (step.operation == &primitives::loop || is_derivative(step)) {
      const Marks useful = marks_of(step.results, is_useful);
      const Linearised found = is_derivative(step)
                                   ? of(*expanded(step, false), at.inputs, moves, useful)
                                   : linearise_loop(*this, at, moves, useful);
      primal.set(step.results, found.primals);
      tangent.set(step.results, found.tangents);
      continue;
    }
    if (step.info()) at.results.set(at.results.size() - 1, {});
    for (int i = 0; i < residuals.size(); ++i) {
      if (residuals[i]) at.results.set(i, residuals[i]);
    }
    tangent.set(step.results, push_forward(*this, at, moves));
  }
  return {primal.get(graph.outputs), tangent.get(graph.outputs)};
}

}  // namespace lanewise
