// The graphs that `jvp` and `jacobian` stand for.
#include "autodiff/linearisation.h"
#include "autodiff/masking.h"
#include "autodiff/transposition.h"
#include "ir/derivatives.h"
#include "ir/entries.h"
#include "ir/rewrite.h"

namespace lanewise {
namespace {

/// A seed in one entry of a value, where the masks know that the others are zero.
Value unit(const Value& seed, const Value& like, Index entry) {
  return update({}, as_type(seed, like.dtype()), {.start = entry}, like.type());
}

/// All passes are in one graph, so they share the values' steps, and with them any factorisation.
/// The last argument of `graph` is the seed. Returns the outputs, and then each pass's results.
Values jacobian_passes(Graph& graph, const Step& step) {
  const Graph& function = *step.regions[0];
  const Values primals = graph.arguments;
  const Value seed = graph.add_argument({graph.real}, true);
  const std::span moving = std::span(primals).first(step.get<Moving>().count);
  const Marks all(function.outputs.size(), true);
  const JacobianPasses passes = passes_of(step);
  const Linearisation linearisation{graph, passes.reverse ? Mode::vjp : Mode::jvp,
                                    passes.count > 1};

  Values found, moves;
  if (!passes.reverse) {
    found = repeat(graph, function, primals);
    for (int j = 0; j < std::ssize(moving); ++j) {
      for (Index entry = 0; entry < moving[j].size(); ++entry) {
        moves.set(j, unit(seed, moving[j], entry));
        for (const Value& d : linearisation.of(function, primals, moves, all).tangents)
          found.push_back(d);
      }
      moves.set(j, {});
    }
    return found;
  }
  for (const Value& x : moving) moves.push_back(graph.add_node({x.type(), true}));
  const auto [outputs, moved] = linearisation.of(function, primals, moves, all);
  const Index linear_steps = std::ssize(graph.steps);
  found = outputs;
  for (int i = 0; i < outputs.size(); ++i) {
    for (Index entry = 0; is_floating(outputs[i].dtype()) && entry < outputs[i].size(); ++entry) {
      const Values seeds{unit(seed, outputs[i], entry)};
      for (const Value& g : pulled_back(graph, linear_steps, {moved[i]}, seeds, moves))
        found.push_back(g);
    }
  }
  return found;
}

/// The step's results, from what `jacobian_passes` returns.
Values assembled(Graph& graph, const Step& step, const Values& found) {
  const int outputs = step.regions[0]->outputs.size();
  const int moving = step.get<Moving>().count;
  const bool reverse = passes_of(step).reverse;
  Values results;
  for (int i = 0; i < outputs; ++i) results.push_back(found[i]);
  Index first_row = 0;
  for (int i = 0; i < outputs; ++i) {
    if (!is_floating(found[i].dtype())) continue;
    Index first_col = 0;
    for (int j = 0; j < moving; ++j) {
      const Value block = step.results[results.size()];
      const ValueType line{block.dtype(), {1, reverse ? block.cols() : block.rows()}};
      Values lines;
      for (Index k = 0; k < block.size() / line.shape.size(); ++k) {
        const Index place = reverse ? (first_row + k) * moving + j : (first_col + k) * outputs + i;
        const Value x = reshape(found[outputs + static_cast<int>(place)], line.shape);
        lines.push_back(or_zeros(graph, as_type(x, line.dtype), line));
      }
      results.push_back(concatenate(lines, kMaxItemRank - 2).viewed(!reverse, false));
      first_col += block.cols();
    }
    first_row += found[i].size();
  }
  return results;
}

Values with_tangents(Graph& graph, const Step& step) {
  const Graph& function = *step.regions[0];
  Values tangents;
  for (int i = function.arguments.size(); i < step.inputs.size(); ++i)
    tangents.push_back(graph.add_argument(step.inputs[i].type(), true));
  auto [found, moved] = Linearisation{graph}.of(function, graph.arguments, tangents,
                                                Marks(function.outputs.size(), true));
  for (int i = 0; i < function.outputs.size(); ++i) {
    if (is_floating(found[i].dtype())) found.push_back(or_zeros(graph, moved[i], found[i].type()));
  }
  return found;
}

}  // namespace

std::shared_ptr<Graph> expanded(const Step& step, bool first_order) {
  const Graph& function = *step.regions[0];
  Graph graph(function.real);
  graph.first_order = first_order;
  for (const Value& x : function.arguments) graph.add_argument(x.type());
  const bool is_jvp = step.operation == &primitives::jvp;
  graph.outputs = is_jvp ? with_tangents(graph, step) : jacobian_passes(graph, step);
  auto masked = with_masks(graph, {}, first_order);
  if (is_jvp) return masked;

  const auto seeded = std::make_shared<Graph>(function.real);
  for (const Value& x : function.arguments) seeded->add_argument(x.type());
  const Values arguments = seeded->arguments | Values{filled(*seeded, {function.real}, 1)};
  seeded->outputs = assembled(*seeded, step, repeat(*seeded, *masked, arguments));
  seeded->eliminate_dead_steps();
  return seeded;
}

}  // namespace lanewise
