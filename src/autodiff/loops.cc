#include "autodiff/loops.h"

#include <cmath>

#include "autodiff/transposition.h"
#include "ir/entries.h"
#include "ir/loops.h"
#include "ir/rewrite.h"

namespace lanewise {
namespace {

using F = EntryFunction;

Value integer(Graph& graph, Index value) {
  return filled(graph, {DType::int64}, static_cast<double>(value));
}

Values same_operands(NewLoop& made, const Step& loop) {
  Values arguments;
  for (int i = 0; i < loop.get<Loop>().operands(); ++i)
    arguments.push_back(made.add_like(loop, i, loop.inputs[i]));
  return arguments;
}

void same_results(NewLoop& made, const Step& loop, const Values& arguments, const Values& outputs) {
  for (int i = 0; i < loop.results.size(); ++i) {
    i < loop.get<Loop>().carries ? made.set_next(arguments[i], outputs[i])
                                 : void(made.stack(outputs[i], loop.results[i].shape()));
  }
}

/// One loop that carries the tangents beside the values.
Values tangents_of(Graph& graph, const Step& loop, const Values& tangents, const Marks& wanted) {
  const int carries = loop.get<Loop>().carries;
  NewLoop made(graph, loop.get<Loop>(), count_of_loop(loop));
  const Values primals = same_operands(made, loop);
  Values moves;
  for (int i = 0; i < primals.size(); ++i) {
    if (i < carries ? !wanted[i] : !tangents[i]) continue;
    moves.set(i, made.add_like(loop, i, or_zeros(graph, tangents[i], loop.inputs[i].type()), true));
  }
  const Linearised next = Linearisation{made.body()}.of(body_of_loop(loop), primals, moves, wanted);
  std::vector<int> stacks(wanted.size(), -1);
  for (int i = 0; i < loop.results.size(); ++i) {
    if (i < carries) made.set_next(primals[i], next.primals[i]);
    if (i < carries && wanted[i]) made.set_next(moves[i], next.tangents[i]);
    if (i >= carries && wanted[i] && next.tangents[i])
      stacks[i] = made.stack(next.tangents[i], loop.results[i].shape());
  }
  made.record();
  Values found;
  for (int i = 0; i < loop.results.size(); ++i) {
    if (i < carries && wanted[i]) found.set(i, made.last(moves[i]));
    if (stacks[i] >= 0) found.set(i, made.stacked(stacks[i]));
  }
  return found;
}

/// The same loop as one over blocks of its trips, if its carries would need too much memory. The
/// derivative of that keeps the carries once for each block, and then those within one block.
Step in_blocks(Graph& graph, const Step& loop) {
  constexpr Index kFewestBlocks = 4;
  const auto& form = loop.get<Loop>();
  Index entries = 0;
  for (const Value& x : std::span(loop.inputs).first(form.carries)) entries += x.size();
  if (form.length <= kFewestBlocks * kFewestBlocks || entries <= kMostKeptEntries / form.length)
    return loop;
  const auto root = static_cast<Index>(std::sqrt(static_cast<double>(form.length)));
  const Index most_blocks = std::clamp(kMostKeptEntries / entries, kFewestBlocks, root);
  Loop within = form;
  Loop across = form;
  within.length = (form.length + most_blocks - 1) / most_blocks;
  across.length = (form.length + within.length - 1) / within.length;

  Value count = count_of_loop(loop);
  Value blocks;
  if (count) {
    count = map(F::minimum, count, integer(graph, form.length));
    blocks = map(F::floor_divide, map(F::add, count, integer(graph, within.length - 1)),
                 integer(graph, within.length));
  }
  NewLoop outer(graph, across, blocks);
  const Graph& body = body_of_loop(loop);
  Step inner{&primitives::loop, {}, within, loop.regions};
  for (int i = 0; i < form.operands(); ++i) {
    const Value x = body.arguments[i];
    const LoopRole role = role_of(loop, i);
    inner.inputs.push_back(
        outer.add(role, loop.inputs[i],
                  role == LoopRole::sequence ? Extents(within.length, x.size()) : x.shape()));
  }
  if (count || form.length % within.length != 0) {
    std::vector<double> starts(across.length);
    for (Index k = 0; k < across.length; ++k) starts[k] = static_cast<double>(k * within.length);
    const Value all = literal(graph, {DType::int64, {1, across.length}}, std::move(starts));
    const Value total = outer.constant(count ? count : integer(graph, form.length));
    inner.inputs.push_back(map(F::subtract, total, outer.add(LoopRole::sequence, all, {})));
  }
  std::vector<ValueType> types;
  for (const Value& y : body.outputs) {
    const bool is_carry = std::ssize(types) < form.carries;
    types.push_back({y.dtype(), is_carry ? y.shape() : Extents(within.length, y.size())});
  }
  same_results(outer, loop, inner.inputs, outer.body().append(inner, types));
  Step found = outer.step().first;
  found.results = loop.results;
  return found;
}

/// The inputs of a `loop_tangent`, after those of its loop.
Value tangent_in(const Step& step, int operand) {
  return step.inputs[step.get<Loop>().operands() + 1 + operand];
}

/// A loop in the other direction. Each trip runs the body again from the carries that were kept,
/// and then its transpose. It sums the constants' cotangents, and stacks those of the slices.
Values transpose_loop(const Step& step, const Values& g) {
  Graph& graph = *step.results[0].graph;
  const Graph& forward = body_of_loop(step);
  Loop form = step.get<Loop>();
  form.reverse = !form.reverse;
  const Value count = count_of_loop(step);
  NewLoop made(graph, form, count);
  Graph& body = made.body();

  Values primals, moves, seeds, totals;
  for (int i = 0; i < form.operands(); ++i) {
    const Value x = forward.arguments[i];
    const LoopRole role = role_of(step, i);
    primals.push_back(
        made.add(role == LoopRole::carry ? LoopRole::sequence : role, step.inputs[i], x.shape()));
    if (!tangent_in(step, i)) continue;
    moves.set(i, body.add_node({x.type(), true}));
    if (role == LoopRole::sequence) continue;
    totals.set(i, made.carry(or_zeros(graph, i < form.carries ? g[i] : Value(), x.type()), true));
  }
  Marks wanted;
  for (int i = 0; i < forward.outputs.size(); ++i) {
    if (i < form.carries) seeds.set(i, totals[i]);
    if (i >= form.carries && g[i])
      seeds.set(i, made.add(LoopRole::sequence, g[i], forward.outputs[i].shape(), true));
    wanted.push_back(static_cast<bool>(seeds[i]));
  }
  const Values moved = Linearisation{body, Mode::vjp}.of(forward, primals, moves, wanted).tangents;
  const Values terms = pulled_back(body, std::ssize(body.steps), moved, seeds, moves);

  std::vector<int> stacks(form.operands(), -1);
  for (int i = 0; i < form.operands(); ++i) {
    if (totals[i]) made.set_next(totals[i], i < form.carries ? terms[i] : totals[i] + terms[i]);
    if (!totals[i] && terms[i]) stacks[i] = made.stack(terms[i], step.inputs[i].shape());
  }
  made.record();
  Values found;
  for (int i = 0; i < form.operands(); ++i) {
    Value total = totals[i]        ? made.last(totals[i])
                  : stacks[i] >= 0 ? made.stacked(stacks[i])
                                   : Value();
    // With no trip, a constant is dropped.
    if (count && role_of(step, i) == LoopRole::constant)
      total = where(map(F::less, integer(graph, 0), count), total);
    found.set(form.operands() + 1 + i, total);
  }
  return found;
}

/// The tangents of a loop's results, which are only ever transposed. Its inputs are the loop's, but
/// with each carry stacked over the trips, and then a tangent for each operand that moves.
constinit const Operation loop_tangent{.name = "loop_tangent", .transpose = transpose_loop};

Linearised to_transpose(Graph& graph, const Step& loop, const Values& tangents,
                        const Marks& wanted) {
  Loop form = loop.get<Loop>();
  NewLoop made(graph, form, count_of_loop(loop));
  const Values arguments = same_operands(made, loop);
  same_results(made, loop, arguments, repeat(made.body(), body_of_loop(loop), arguments));
  for (const Value& x : std::span(arguments).first(form.carries))
    made.stack(x, {form.length, x.size()});
  const Value trips = form.stops ? made.carry(integer(graph, 0)) : Value();
  if (trips) made.set_next(trips, map(F::add, trips, integer(made.body(), 1)));
  made.record();

  Linearised found;
  Values inputs = loop.inputs;
  std::vector<ValueType> types;
  const int stacks = loop.results.size() - form.carries;
  for (int i = 0; i < loop.results.size(); ++i) {
    found.primals.push_back(i < form.carries ? made.last(arguments[i])
                                             : made.stacked(i - form.carries));
    types.push_back(loop.results[i].type());
  }
  inputs.set(form.operands(), trips ? made.last(trips) : count_of_loop(loop));
  for (int i = 0; i < form.operands(); ++i) {
    if (i < form.carries) inputs.set(i, made.stacked(stacks + i));
    const bool is_zero = i < form.carries && wanted[i] && !tangents[i];
    inputs.push_back(is_zero ? zeros(graph, arguments[i].type()) : tangents[i]);
  }
  form.stops = false;
  found.tangents = graph.append({&loop_tangent, inputs, form, loop.regions}, types);
  for (int i = 0; i < loop.results.size(); ++i) {
    if (!wanted[i]) found.tangents.set(i, {});
  }
  return found;
}

}  // namespace

Linearised linearise_loop(const Linearisation& linearisation, const Step& loop,
                          const Values& tangents, const Marks& wanted) {
  const auto& form = loop.get<Loop>();
  const Marks useful = needed_operands(loop, wanted, Dependence::smooth);
  Marks given(form.operands());
  Values active;
  for (int i = 0; i < form.operands(); ++i) {
    given[i] = useful[i] && tangents[i];
    if (given[i]) active.set(i, tangents[i]);
  }
  if (!active.any()) return {loop.results, {}};
  Marks results = moving_operands(loop, given).second;
  for (int i = 0; i < loop.results.size(); ++i)
    results[i] = results[i] && (i < form.carries ? useful : wanted)[i];

  Graph& graph = linearisation.into;
  if (linearisation.mode == Mode::jvp)
    return {loop.results, tangents_of(graph, loop, active, results)};
  const Step blocked = in_blocks(graph, loop);
  // The blocks' starts come after the loop's own sequences.
  const int added = blocked.get<Loop>().sequences - form.sequences;
  Values shifted;
  for (int i = 0; i < form.operands(); ++i)
    shifted.set(i + (role_of(loop, i) == LoopRole::constant ? added : 0), active[i]);
  return to_transpose(graph, blocked, shifted, results);
}

}  // namespace lanewise
