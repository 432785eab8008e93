#include "autodiff/differentiate.h"

#include "autodiff/linearisation.h"
#include "autodiff/masking.h"
#include "autodiff/transposition.h"
#include "ir/algebra.h"

namespace lanewise {
namespace {

/// The part of an output's cotangent that counts: of a triangular factor, its triangle.
Value counted_part(const Value& g, const Value& output) {
  if (output.node().step < 0 || output != output.plain()) return g;
  const Step& step = output.graph->steps[output.node().step];
  return projected(g, step.operation->results, output.id - step.results[0].id, step.flags());
}

}  // namespace

std::shared_ptr<Graph> differentiate(const Graph& primal, const Request& request) {
  Graph graph(primal.real, primal.batch);
  graph.first_order = request.first_order;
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
  const Values moved = Linearisation{graph, request.mode}
                           .of(primal, primals, tangents, request.seeded, residuals, request.kept)
                           .tangents;

  if (request.mode == Mode::jvp) {
    for (int i = 0; i < moved.size(); ++i)
      graph.outputs.push_back(request.seeded[i] ? moved[i] : Value());
    return with_masks(graph, {}, false);
  }

  const Index linear_steps = std::ssize(graph.steps);
  Values seeded, seeds;
  for (int i = 0; i < moved.size(); ++i) {
    const Value g =
        take(request.seeded[i] && moved[i], moved[i] ? moved[i].type() : ValueType(), true);
    if (!g || g.size() == 0) continue;
    seeds.push_back(counted_part(g, primal.outputs[i]));
    seeded.push_back(moved[i]);
  }
  for (const Value& gradient : pulled_back(graph, linear_steps, seeded, seeds, tangents))
    graph.outputs.push_back(reoriented(gradient));
  return with_masks(graph, request.masks_items ? seeds : Values(), request.first_order);
}

}  // namespace lanewise
