#include "ir/dependence.h"

#include "ir/entries.h"
#include "ir/loops.h"

namespace lanewise {
namespace {

/// Adds marks for the carries. False if there are none to add.
bool mark_carries(const Step& loop, Marks& marks, const Marks& more) {
  bool has_grown = false;
  for (int i = 0; i < loop.get<Loop>().carries; ++i) {
    if (more[i] && !marks[i]) marks[i] = has_grown = true;
  }
  return has_grown;
}

void mark(Marks& nodes, const Values& values, const Marks& which) {
  for (int i = 0; i < values.size(); ++i) {
    if (values[i] && which[i]) nodes[values[i].id] = true;
  }
}

Marks moving_outputs(const Graph& graph, const Marks& arguments) {
  Marks moves(graph.nodes.size());
  mark(moves, graph.arguments, arguments);
  for (const Step& step : graph.steps) {
    Marks inputs = marks_of(step.inputs, moves);
    for (int i = 0; i < step.inputs.size(); ++i) inputs[i] = inputs[i] && follows_input(step, i);
    if (std::ranges::count(inputs, true) == 0) continue;
    mark(moves, step.results,
         step.operation == &primitives::loop ? moving_operands(step, inputs).second
                                             : Marks(step.results.size(), true));
  }
  Marks outputs = marks_of(graph.outputs, moves);
  for (int i = 0; i < graph.outputs.size(); ++i)
    outputs[i] = outputs[i] && is_floating(graph.outputs[i].dtype());
  return outputs;
}

}  // namespace

Marks marks_of(const Values& values, const Marks& nodes) {
  Marks marks;
  marks.reserve(values.size());
  for (const Value& x : values) marks.push_back(x && nodes[x.id]);
  return marks;
}

Marks needed_nodes(const Graph& graph, const Marks& outputs, Dependence kind) {
  Marks is_needed(graph.nodes.size());
  mark(is_needed, graph.outputs, outputs);
  if (graph.info && kind == Dependence::any) is_needed[graph.info.id] = true;
  for (Index place = std::ssize(graph.steps) - 1; place >= 0; --place) {
    const Step& step = graph.steps[place];
    if (std::ranges::none_of(step.results, [&](const Value& x) { return is_needed[x.id]; }))
      continue;
    const Marks operands = step.operation == &primitives::loop
                               ? needed_operands(step, marks_of(step.results, is_needed), kind)
                               : Marks();
    for (int i = 0; i < step.inputs.size(); ++i) {
      if (!step.inputs[i] || (i < std::ssize(operands) && !operands[i])) continue;
      if (kind == Dependence::any || follows_input(step, i)) is_needed[step.inputs[i].id] = true;
    }
  }
  return is_needed;
}

Marks needed_operands(const Step& loop, Marks results, Dependence kind) {
  const Graph& body = body_of_loop(loop);
  if (kind == Dependence::any && loop.get<Loop>().stops) results[0] = true;
  for (;;) {
    Marks operands = marks_of(body.arguments, needed_nodes(body, results, kind));
    if (mark_carries(loop, results, operands)) continue;
    mark_carries(loop, operands, results);
    return operands;
  }
}

std::pair<Marks, Marks> moving_operands(const Step& loop, Marks operands) {
  for (;;) {
    Marks results = moving_outputs(body_of_loop(loop), operands);
    if (mark_carries(loop, operands, results)) continue;
    mark_carries(loop, results, operands);
    return {operands, results};
  }
}

}  // namespace lanewise
