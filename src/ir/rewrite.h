// For passes that record one graph's steps again in another.
#pragma once

#include "ir/algebra.h"

namespace lanewise {

/// From the nodes that a graph has now, to values. A view of a node maps to that view of its value.
class ValueMap {
 public:
  explicit ValueMap(const Graph& graph) : values_(graph.nodes.size()) {}

  [[nodiscard]] Value get(const Value& key) const {
    return key ? values_[key.id].viewed_like(key) : key;
  }
  [[nodiscard]] Values get(Values keys) const {
    for (Value& key : keys) key = get(key);
    return keys;
  }
  void set(const Values& keys, const Values& values) {
    for (int i = 0; i < keys.size(); ++i) {
      if (keys[i]) values_[keys[i].id] = values[i].viewed_like(keys[i]);
    }
  }
  /// Adds a term to what a key maps to.
  void add(const Value& key, const Value& term) {
    if (key && term) set({key}, {get(key) ? get(key) + term : term});
  }

 private:
  std::vector<Value> values_;
};

/// A step's results again, on other inputs of the same types.
Values repeat(Graph& graph, const Step& step, const Values& inputs);

/// A region's outputs again, from its steps on other arguments.
Values repeat(Graph& graph, const Graph& region, const Values& arguments);

/// An operation's body on inputs of these types, recorded apart so that it merges with nothing.
/// `wanted` is a mask of the outputs to keep. An input is null if it is left out.
std::shared_ptr<Graph> body_of(const Operation& operation, std::span<const ValueType* const> inputs,
                               const Flags& flags, Axes batch, unsigned wanted = ~0U);
/// The same for a step.
std::shared_ptr<Graph> body_of(const Step& step);

/// Makes `graph.info` that of the first step that fails.
void report_first_failure(Graph& graph);

/// The links of the chain of `first_failure` steps that ends in `graph.info`, last first.
std::vector<int> failure_chain(const Graph& graph);

}  // namespace lanewise
