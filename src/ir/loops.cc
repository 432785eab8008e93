#include "ir/loops.h"

#include "ir/entries.h"

namespace lanewise {
namespace {

bool is_valid_loop(const Step& step) {
  const auto& form = step.get<Loop>();
  if (step.regions.size() != 1) return false;
  const Graph& body = body_of_loop(step);
  const int operands = form.operands();
  if (body.arguments.size() != operands || !has_inputs(step, operands, operands) ||
      body.outputs.size() != step.results.size() || body.outputs.size() < form.carries) {
    return false;
  }
  const auto fits = [&](const Value& outer, const Value& inner, bool is_sliced) {
    return inner && outer.dtype() == inner.dtype() &&
           (is_sliced ? outer.size() == form.length * inner.size() : outer.type() == inner.type());
  };
  for (int i = 0; i < operands; ++i) {
    const LoopRole role = role_of(step, i);
    if (!fits(step.inputs[i], body.arguments[i], role == LoopRole::sequence)) return false;
    if (role == LoopRole::carry && step.inputs[i].type() != step.results[i].type()) return false;
  }
  for (int i = 0; i < step.results.size(); ++i) {
    if (!fits(step.results[i], body.outputs[i], i >= form.carries)) return false;
  }
  return !form.stops || (form.carries == step.results.size() && !form.reverse &&
                         step.results[0].type() == ValueType{DType::boolean});
}

}  // namespace

constinit const Operation primitives::loop{
    .name = "loop", .attribute = attribute_index<Loop>(), .is_valid = is_valid_loop};

NewLoop::NewLoop(Graph& outer, const Loop& like, const Value& count, Axes batch)
    : outer_(outer), form_(like), count_(count), body_(std::make_shared<Graph>(outer.real, batch)) {
  body_->first_order = outer.first_order;
}

Value NewLoop::add(LoopRole role, const Value& x, const Extents& shape, bool linear) {
  const bool is_carry = role == LoopRole::carry;
  const Axes varies = body_->batch & (is_carry ? kAllAxes : x.node().varies);
  const Value argument = body_->add_node({{x.dtype(), shape, varies}, linear});
  if (is_carry) carries_[argument.id] = next_.size(), next_.push_back(argument);
  inputs_[static_cast<int>(role)].push_back(x);
  arguments_[static_cast<int>(role)].push_back(argument);
  return argument;
}

void NewLoop::set_next(const Value& carry, const Value& next) {
  next_.set(carries_.at(carry.id), or_zeros(*body_, next, carry.type()));
}

int NewLoop::stack(const Value& slice, const Extents& whole) {
  slices_.push_back(slice);
  stacks_.push_back({slice.dtype(), whole});
  return slices_.size() - 1;
}

std::pair<Step, std::vector<ValueType>> NewLoop::step(const Values& more_arguments,
                                                      const Values& more_outputs) {
  form_.carries = inputs_[0].size();
  form_.sequences = inputs_[1].size();
  form_.constants = inputs_[2].size();
  body_->arguments = arguments_[0] | arguments_[1] | arguments_[2] | more_arguments;
  for (int i = 0; i < body_->arguments.size(); ++i)
    body_->nodes[body_->arguments[i].id].argument = i;
  body_->outputs = next_ | slices_ | more_outputs;
  body_->eliminate_dead_steps();

  std::vector<ValueType> types;
  for (const Value& x : inputs_[0]) types.push_back(x.type());
  types.insert(types.end(), stacks_.begin(), stacks_.end());
  const Values inputs = inputs_[0] | inputs_[1] | inputs_[2] | Values{count_};
  return {{&primitives::loop, inputs, form_, {body_}}, types};
}

void NewLoop::record(const Values& more_arguments, const Values& more_outputs) {
  auto [loop, types] = step(more_arguments, more_outputs);
  if (!types.empty()) results_ = outer_.append(std::move(loop), types);
}

bool has_uneven_loop(const Graph& graph) {
  return std::ranges::any_of(graph.steps, [](const Step& step) {
    if (step.operation == &primitives::loop && (step.get<Loop>().stops || count_of_loop(step)))
      return true;
    return std::ranges::any_of(step.regions, [](const Region& x) { return has_uneven_loop(*x); });
  });
}

}  // namespace lanewise
