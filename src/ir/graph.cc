#include "ir/graph.h"

#include "ir/operation.h"

namespace lanewise {
namespace {

/// Of what tells apart the steps that a graph may have many of.
std::uint64_t hash_of(const Step& step) {
  std::uint64_t hash = reinterpret_cast<std::uintptr_t>(step.operation);
  const auto mix = [&](auto part) { hash = (hash + static_cast<std::uint64_t>(part)) * 1'000'003; };
  for (const Value& x : step.inputs) {
    if (x) mix(x.id);
  }
  if (const auto* window = std::get_if<Window>(&step.attributes)) {
    mix(window->start);
    for (const Index length : window->shape.lengths) mix(length);
  } else if (const auto* literal = std::get_if<Literal>(&step.attributes)) {
    mix(std::hash<std::string_view>()(literal->bytes()));
  } else if (const auto* alpha = std::get_if<Alpha>(&step.attributes)) {
    mix(std::hash<double>()(alpha->real()));
  }
  return hash;
}

Axes varying_axes(const Values& values) {
  Axes axes = 0;
  for (const Value& x : values) axes |= x ? x.node().varies : 0;
  return axes;
}

}  // namespace

Axes axes_of(const Shape& batch) {
  Axes axes = 0;
  for (const Index length : batch) axes = axes << 1U | Axes{length != 1};
  return axes;
}

Node Value::node() const { return graph->nodes[id]; }

Extents Value::shape() const {
  const Extents& own = graph->nodes[id].shape;
  return is_transposed ? Extents(own.cols(), own.rows()) : own;
}

std::optional<Step> Value::made_by(const Operation& operation) const {
  const int step = *this ? node().step : -1;
  if (step < 0 || graph->steps[step].operation != &operation) return std::nullopt;
  return graph->steps[step];
}

Value Value::viewed(bool transposes, bool conjugates) const {
  if (!*this) return {};
  return {graph, id, size() != 1 && is_transposed != transposes,
          is_complex(dtype()) && is_conjugated != conjugates};
}

Value Values::any() const {
  const auto* found = std::ranges::find_if(*this, &Value::operator bool);
  return found != end() ? *found : Value();
}

bool operator==(const Values& a, const Values& b) {
  for (int i = 0; i < std::max(a.size(), b.size()); ++i) {
    if (a[i] != b[i]) return false;
  }
  return true;
}

const Flags& Step::flags() const {
  static constexpr Flags kDefaults;
  const auto* own = std::get_if<Flags>(&attributes);
  return own != nullptr ? *own : kDefaults;
}

Value Step::info() const {
  return operation->failure != nullptr ? results[results.size() - 1] : Value();
}

Value Graph::add_node(const Node& node) {
  nodes.push_back(node);
  return {this, static_cast<int>(nodes.size()) - 1};
}

Value Graph::add_argument(const ValueType& type, bool linear) {
  arguments.push_back(add_node({type, linear, -1, arguments.size()}));
  return arguments[arguments.size() - 1];
}

Values Graph::record(Step step, std::span<const ValueType> types) {
  const std::uint64_t hash = hash_of(step);
  ValueType first = types[0];
  first.varies &= varying_axes(step.inputs);
  for (auto [alike, end] = steps_by_hash_.equal_range(hash); alike != end; ++alike) {
    const Step& known = steps[alike->second];
    if (known.operation == step.operation && known.inputs == step.inputs &&
        known.attributes == step.attributes && known.regions == step.regions &&
        first == known.results[0].node()) {
      return known.results;
    }
  }
  steps_by_hash_.emplace(hash, static_cast<int>(steps.size()));
  return append(std::move(step), types);
}

Value Graph::record(const Operation& operation, const Values& inputs, const ValueType& type,
                    const Attributes& attributes) {
  return record({&operation, inputs, attributes}, {&type, 1})[0];
}

Values Graph::append(Step step, std::span<const ValueType> types) {
  const Axes varies = varying_axes(step.inputs);
  const bool linear = std::ranges::any_of(step.inputs, &Value::is_linear);
  step.results = {};
  for (ValueType type : types) {
    type.varies &= varies;
    step.results.push_back(add_node({type, linear, static_cast<int>(steps.size())}));
  }
  return steps.emplace_back(std::move(step)).results;
}

void Graph::eliminate_dead_steps() {
  steps_by_hash_ = {};
  std::vector<char> is_live(nodes.size());
  const auto keep = [&](const Values& values) {
    for (const Value& x : values) {
      if (x) is_live[x.id] = 1;
    }
  };
  const auto is_dead = [&](const Step& step) {
    return std::ranges::none_of(step.results, [&](const Value& x) { return is_live[x.id]; });
  };
  keep(outputs);
  keep({info});
  for (Index i = std::ssize(steps) - 1; i >= 0; --i) {
    if (!is_dead(steps[i])) keep(steps[i].inputs);
  }
  std::erase_if(steps, is_dead);
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    nodes[id].step = -1;
    if (is_live[id] == 0) nodes[id].argument = -1;
  }
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const Value& x : steps[i].results) nodes[x.id].step = static_cast<int>(i);
  }
}

}  // namespace lanewise
