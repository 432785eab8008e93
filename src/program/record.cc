#include "program/record.h"

namespace lanewise {
namespace {

/// Of what tells apart the steps that a program may have many of.
std::uint64_t hash_of(const Operation& operation, const Values& inputs, const Flags& flags) {
  std::uint64_t hash = reinterpret_cast<std::uintptr_t>(&operation);
  const auto mix = [&](auto part) { hash = (hash + static_cast<std::uint64_t>(part)) * 1'000'003; };
  for (const Value& x : inputs) mix(x.id);
  mix(reinterpret_cast<std::uintptr_t>(flags.values));
  mix(flags.window.start.rows);
  mix(flags.window.start.cols);
  mix(std::hash<double>()(flags.alpha.real() + flags.power));
  return hash;
}

}  // namespace

Axes axes_of(const Shape& batch) {
  Axes axes = 0;
  for (const Index length : batch) axes = axes << 1U | Axes{length != 1};
  return axes;
}

Node Value::node() const { return program->nodes[id]; }

std::optional<Step> Value::made_by(const Operation& operation) const {
  const int step = *this ? node().step : -1;
  if (step < 0 || program->steps[step].operation != &operation) return std::nullopt;
  return program->steps[step];
}

Value Value::viewed(bool transposes, bool conjugates) const {
  if (!*this) return {};
  return {program, id, is_transposed != transposes,
          is_complex(dtype()) && is_conjugated != conjugates};
}

Value Program::add(const Node& node) {
  nodes.push_back(node);
  return {this, static_cast<int>(nodes.size()) - 1};
}

Value Program::argument(int slot, DType dtype, const Shape& stack, bool linear) {
  return add({compute_type(dtype), stack[-2], stack[-1], axes_of(stack.without_last(2)), linear, -1,
              slot});
}

Values Program::record(const Operation& operation, const Values& inputs, const Flags& flags,
                       Each<Node> results) {
  Axes varies = 0;
  for (const Value& x : inputs) varies |= x ? x.node().varies : 0;
  const std::uint64_t hash = hash_of(operation, inputs, flags);
  for (auto [alike, end] = steps_by_hash_.equal_range(hash); alike != end; ++alike) {
    const Step& step = steps[alike->second];
    if (step.operation != &operation || step.inputs != inputs || step.flags != flags) continue;
    const Node had = step.results[0].node();
    const Node& wanted = results[0];
    if (had.dtype == wanted.dtype && had.rows == wanted.rows && had.cols == wanted.cols &&
        had.varies == (wanted.varies & varies)) {
      return step.results;
    }
  }
  Step step{&operation, inputs, flags, {}};
  for (int i = 0; i < kEach && results[i].rows >= 0; ++i) {
    results[i].varies &= varies;
    results[i].linear = std::ranges::any_of(inputs, &Value::is_linear);
    results[i].step = static_cast<int>(steps.size());
    step.results[i] = add(results[i]);
  }
  steps_by_hash_.emplace(hash, static_cast<int>(steps.size()));
  steps.push_back(step);
  return step.results;
}

void Program::finish(std::span<const Value> results) {
  steps_by_hash_ = {};
  outputs.assign(results.begin(), results.end());
  std::vector<char> needed(nodes.size());
  const auto need = [&](std::span<const Value> values) {
    for (const Value& x : values) {
      if (x) needed[x.id] = 1;
    }
  };
  const auto is_idle = [&](const Step& step) {
    return std::ranges::none_of(step.results, [&](const Value& x) { return x && needed[x.id]; });
  };
  need(outputs);
  for (Index i = std::ssize(steps) - 1; i >= 0; --i) {
    if (!is_idle(steps[i])) need(steps[i].inputs);
  }
  std::erase_if(steps, is_idle);
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    nodes[id].step = -1;
    if (needed[id] == 0) nodes[id].slot = -1;
  }
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const Value& x : steps[i].results) {
      if (x) nodes[x.id].step = static_cast<int>(i);
    }
  }
}

}  // namespace lanewise
