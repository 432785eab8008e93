#include "ir/rewrite.h"

#include "ir/entries.h"

namespace lanewise {

Values repeat(Graph& graph, const Step& step, const Values& inputs) {
  SmallVector<ValueType, 4> types;
  for (const Value& x : step.results) types.push_back(x.type());
  return graph.record({step.operation, inputs, step.attributes, step.regions}, types);
}

Values repeat(Graph& graph, const Graph& region, const Values& arguments) {
  ValueMap copies(region);
  copies.set(region.arguments, arguments);
  for (const Step& step : region.steps)
    copies.set(step.results, repeat(graph, step, copies.get(step.inputs)));
  return copies.get(region.outputs);
}

std::shared_ptr<Graph> body_of(const Operation& operation, std::span<const ValueType* const> inputs,
                               const Flags& flags, Axes batch, unsigned wanted) {
  auto body = std::make_shared<Graph>(real_type(inputs[0]->dtype), batch);
  body->precision = flags.precision;
  for (const ValueType* type : inputs) {
    type != nullptr ? void(body->add_argument(*type)) : body->arguments.push_back({});
  }
  Flags own = flags;
  own.info_offset = 0;
  const Values results = operation.body(body->arguments, own);
  for (int i = 0; i < operation.results.size(); ++i) {
    body->outputs.push_back((wanted >> i & 1U) != 0 ? results[i] : Value());
  }
  body->eliminate_dead_steps();
  return body;
}

std::shared_ptr<Graph> body_of(const Step& step) {
  Each<ValueType> types;
  Each<const ValueType*> inputs{};
  for (int i = 0; i < kEach; ++i) {
    const Value x = step.inputs[i];
    if (x) inputs[i] = &(types[i] = {x.dtype(), x.shape(), x.node().varies});
  }
  return body_of(*step.operation, inputs, step.flags(), step.inputs[0].graph->batch);
}

void report_first_failure(Graph& graph) {
  for (std::size_t i = 0, count = graph.steps.size(); i < count; ++i) {
    const Step& step = graph.steps[i];
    if (!step.operation->can_fail(step.flags())) continue;
    graph.info = first_failure(graph.info, step.info(), step.flags().info_offset);
  }
}

std::vector<int> failure_chain(const Graph& graph) {
  std::vector<int> chain;
  for (Value x = graph.info; x.made_by(primitives::first_failure);) {
    chain.push_back(x.node().step);
    x = graph.steps[chain.back()].inputs[0];
  }
  return chain;
}

}  // namespace lanewise
