#include "program/derivative.h"

#include "core/message.h"
#include "program/algebra.h"

namespace lanewise {
namespace {

Value projected(const Value& x, const Operand& operand, const Flags& flags) {
  return operand.structure == nullptr ? x : projected(x, operand.structure(flags));
}

Values through_body(Program& program, const Point& at, const Values& tangents) {
  const Body body(at.operation, at.inputs, at.flags);
  ByNode primal(body);
  ByNode tangent(body);
  primal.add(body.arguments, at.inputs);
  tangent.add(body.arguments, tangents);
  for (const Step& step : body.steps) {
    const Values inputs = primal.get(step.inputs);
    const Point inner{*step.operation, inputs,   repeat(program, step, inputs),
                      step.flags,      at.dtype, true,
                      at.first_order};
    primal.add(step.results, inner.results);
    tangent.add(step.results, push_forward(program, inner, tangent.get(step.inputs)));
  }
  return tangent.get(body.results);
}

/// Returns the inputs' tangents, which are arguments, and the results'.
std::pair<Values, Values> linearise(Program& program, const Site& site) {
  const Operation& operation = site.signature.operation();
  Point at{operation, {}, {}, site.signature.flags(), site.dtype, site.kept, site.first_order};
  Values tangents{};
  for (int i = 0; i < operation.inputs.size(); ++i) {
    const DType dtype = operation.inputs[i].dtype(site.dtype);
    if (!site.inputs[i].empty()) {
      at.inputs[i] = program.argument(kInputSlots + i, dtype, site.inputs[i]);
    }
    if (!site.moving[i].empty()) {
      tangents[i] = program.argument(kSeedSlots + i, dtype, site.moving[i], true);
    }
  }
  if (operation.results.floating() == 0) return {tangents, {}};
  if (!site.kept) at.results = operation(at.inputs, at.flags);
  for (int i = 0; i < operation.results.size(); ++i) {
    const Operand& result = operation.results[i];
    if (result.saved ? !site.saved : result.is_floating() && !site.kept) continue;
    at.results[i] = program.argument(kResultSlots + i, result.dtype(site.dtype),
                                     site.signature.stack_shape(result));
  }
  return {tangents, push_forward(program, at, tangents)};
}

/// A product is better computed in the orientation in which it is stored.
Value reoriented(const Value& x) {
  const auto step = x.made_by(steps::product);
  if (!step) return x;
  const Value a = step->inputs[x.is_transposed ? 1 : 0].viewed_like(x);
  const Value b = step->inputs[x.is_transposed ? 0 : 1].viewed_like(x);
  const std::complex<double> alpha = step->flags.alpha;
  return product(a, b, x.is_conjugated ? std::conj(alpha) : alpha, x.node().varies);
}

}  // namespace

Values push_forward(Program& program, const Point& at, Values tangents) {
  const Operation& operation = at.operation;
  unsigned moving = 0;
  Values replaced = at.inputs;
  for (int i = 0; i < kEach; ++i) {
    tangents[i] = projected(tangents[i], operation.inputs[i], at.flags);
    moving |= tangents[i] ? 1U << i : 0;
    if ((operation.linear >> i & 1U) != 0) replaced[i] = tangents[i];
  }
  if (moving == 0) return {};
  if (operation.rule != nullptr) return operation.rule(at, tangents);
  if ((moving & ~operation.linear) == 0) {
    return repeat(program, {&operation, {}, at.flags, at.results}, replaced);
  }
  if (operation.body != nullptr) return through_body(program, at, tangents);
  throw NoDerivative(
      message(operation.name, ": it has no derivative; detach its argument, or stop gradients"));
}

void transpose_steps(Program& program, int count, ByNode& cotangent) {
  for (int i = count - 1; i >= 0; --i) {
    const Step step = program.steps[i];  // a copy, since recording moves the steps
    if (!step.results[0].is_linear()) continue;
    const Values g = cotangent.get(step.results);
    if (g != Values{}) cotangent.add(step.inputs, step.operation->transpose(step, g));
  }
}

void record_tangents(Program& program, const Site& site) {
  program.finish(linearise(program, site).second);
}

void record_gradients(Program& program, const Site& site) {
  const Operation& operation = site.signature.operation();
  const auto [from, to] = linearise(program, site);
  const int linear_steps = static_cast<int>(program.steps.size());
  ByNode cotangent(program);

  Values seeds{};
  bool may_be_masked = !operation.is_product;
  for (int i = 0; i < kEach; ++i) {
    if (!site.cotangents[i]) continue;
    const Operand& result = operation.results[i];
    if (result.unmasks != nullptr && result.unmasks(site.signature.flags())) may_be_masked = false;
    if (!to[i]) continue;
    const Value g = program.argument(kSeedSlots + i, result.dtype(site.dtype),
                                     site.signature.stack_shape(result));
    seeds[i] = projected(g, result, site.signature.flags());
  }
  if (may_be_masked) program.gates = seeds;
  cotangent.add(to, seeds);
  transpose_steps(program, linear_steps, cotangent);

  // Cotangents have the whole batch to the end, so that each matrix is muted by its own.
  Values gradients = cotangent.get(from);
  for (int i = 0; i < kEach; ++i) {
    if (!gradients[i]) continue;
    const Node node = from[i].node();
    gradients[i] = reoriented(sum(gradients[i], node.rows, node.cols, node.varies));
  }
  program.finish(gradients);
}

}  // namespace lanewise
