#include "autodiff/differentiate.h"

#include "autodiff/masking.h"
#include "autodiff/transposition.h"
#include "core/message.h"
#include "ir/entries.h"
#include "ir/rewrite.h"

namespace lanewise {
namespace {

/// Activity analysis: the nodes whose change can change the outputs that are `wanted`.
std::vector<bool> useful_nodes(const Graph& graph, const std::vector<bool>& wanted) {
  std::vector<bool> is_useful(graph.nodes.size());
  for (int i = 0; i < graph.outputs.size(); ++i) {
    if (wanted[i] && graph.outputs[i]) is_useful[graph.outputs[i].id] = true;
  }
  for (Index place = std::ssize(graph.steps) - 1; place >= 0; --place) {
    const Step& step = graph.steps[place];
    if (std::ranges::none_of(step.results, [&](const Value& x) { return is_useful[x.id]; }))
      continue;
    for (int i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] && follows_input(step, i)) is_useful[step.inputs[i].id] = true;
    }
  }
  return is_useful;
}

Value projected(const Value& x, const OperandList& operands, int i, const Flags& flags) {
  const bool has_structure = i < operands.size() && operands[i].structure != nullptr;
  return has_structure ? projected(x, operands[i].structure(flags)) : x;
}

/// Records a graph's steps and their tangents in another.
class Linearisation {
 public:
  Linearisation(Graph& into, const Request& request) : into_(into), request_(request) {}

  /// Returns the tangents of the outputs. `residuals` stand in for the results of the last step.
  Values run(const Graph& graph, const Values& primals, const Values& tangents,
             const std::vector<bool>& wanted, const Values& residuals = {}, bool kept = true) {
    ValueMap primal(graph);
    ValueMap tangent(graph);
    primal.set(graph.arguments, primals);
    tangent.set(graph.arguments, tangents);
    const std::vector<bool> is_useful = useful_nodes(graph, wanted);
    for (const Step& step : graph.steps) {
      Point at{step, kept, request_.first_order};
      at.inputs = primal.get(step.inputs);
      at.results = repeat(into_, step, at.inputs);
      primal.set(step.results, at.results);
      if (std::ranges::none_of(step.results, [&](const Value& x) { return is_useful[x.id]; }))
        continue;
      if (step.info()) at.results.set(at.results.size() - 1, {});
      for (int i = 0; i < residuals.size(); ++i) {
        if (residuals[i]) at.results.set(i, residuals[i]);
      }
      tangent.set(step.results, push_forward(at, tangent.get(step.inputs)));
    }
    return tangent.get(graph.outputs);
  }

 private:
  /// The tangents of one step's results.
  Values push_forward(const Point& at, Values tangents) {
    const Operation& operation = *at.operation;
    bool is_linear = true;
    Values replaced = at.inputs;
    for (int i = 0; i < tangents.size(); ++i) {
      const bool moves = tangents[i] && follows_input(at, i);
      tangents.set(i, moves ? projected(tangents[i], operation.inputs, i, at.flags()) : Value());
      if (i < kEach && (operation.linear >> i & 1U) != 0) {
        replaced.set(i, tangents[i]);
      } else if (moves) {
        is_linear = false;
      }
    }
    if (!tangents.any()) return {};
    into_.precision = at.flags().precision;
    if (operation.rule != nullptr) return operation.rule(at, tangents);
    if (is_linear) {
      return operation.is_primitive() ? repeat(into_, at, replaced)
                                      : operation(replaced, at.flags());
    }
    if (operation.body == nullptr && at.regions.empty()) {
      throw NoDerivative(message(operation.name,
                                 ": it has no derivative; detach its argument, or stop gradients"));
    }
    const Region body = at.regions.empty() ? body_of(at) : at.regions.back();
    return run(*body, at.inputs, tangents, std::vector(body->outputs.size(), true));
  }

  Graph& into_;
  const Request& request_;
};

/// The part of an output's cotangent that counts: of a triangular factor, its triangle.
Value counted_part(const Value& g, const Value& output) {
  if (output.node().step < 0 || output != output.plain()) return g;
  const Step& step = output.graph->steps[output.node().step];
  return projected(g, step.operation->results, output.id - step.results[0].id, step.flags());
}

}  // namespace

std::shared_ptr<Graph> differentiate(const Graph& primal, const Request& request) {
  Graph graph(primal.real, primal.batch);
  const auto take = [&](bool is_given, const ValueType& type, bool linear) {
    if (is_given) return graph.add_argument(type, linear);
    graph.arguments.push_back({});
    return Value();
  };
  Values primals, residuals, tangents;
  for (const Value& x : primal.arguments) {
    primals.push_back(take(static_cast<bool>(x), x ? x.node() : ValueType(), false));
  }
  for (const auto& type : request.residuals) {
    residuals.push_back(take(type.has_value(), type.value_or(ValueType()), false));
  }
  for (const Value& x : primals) {
    const bool moves = x && request.moving[tangents.size()];
    const ValueType type = x ? x.type() : ValueType();
    tangents.push_back(request.mode == Mode::jvp ? take(moves, type, true)
                       : moves                   ? graph.add_node({type, true})
                                                 : Value());
  }
  const Values moved = Linearisation(graph, request)
                           .run(primal, primals, tangents, request.seeded, residuals, request.kept);

  if (request.mode == Mode::jvp) {
    for (int i = 0; i < moved.size(); ++i)
      graph.outputs.push_back(request.seeded[i] ? moved[i] : Value());
    return with_masks(graph, {}, false);
  }

  const Index linear_steps = std::ssize(graph.steps);
  ValueMap cotangent(graph);
  Values seeds;
  for (int i = 0; i < moved.size(); ++i) {
    const Value g =
        take(request.seeded[i] && moved[i], moved[i] ? moved[i].type() : ValueType(), true);
    if (!g || g.size() == 0) continue;
    seeds.push_back(counted_part(g, primal.outputs[i]));
    cotangent.add(moved[i], seeds[seeds.size() - 1]);
  }
  transpose(graph, linear_steps, cotangent);
  for (const Value& gradient : cotangent.get(tangents))
    graph.outputs.push_back(reoriented(gradient));
  return with_masks(graph, request.masks_items ? seeds : Values(), request.first_order);
}

}  // namespace lanewise
