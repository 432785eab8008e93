// For recording one program's steps again in another.
#pragma once

#include "program/algebra.h"

namespace lanewise {

/// A value for each node that a program has now.
class ByNode {
 public:
  explicit ByNode(const Program& program) : values_(program.nodes.size()) {}

  [[nodiscard]] Value get(const Value& key) const {
    return key ? values_[key.id].viewed_like(key) : key;
  }
  [[nodiscard]] Values get(Values keys) const {
    for (Value& key : keys) key = get(key);
    return keys;
  }
  void set(int id, const Value& value) { values_[id] = value; }
  void add(const Value& key, const Value& term) {
    if (!key || !term) return;
    Value& total = values_[key.id];
    total = total ? total + term.viewed_like(key) : term.viewed_like(key);
  }
  void add(const Values& keys, const Values& terms) {
    for (int i = 0; i < kEach; ++i) add(keys[i], terms[i]);
  }

 private:
  std::vector<Value> values_;
};

/// A step's results again, on other inputs.
inline Values repeat(Program& program, const Step& step, const Values& inputs) {
  Each<Node> nodes{};
  for (int i = 0; i < kEach && step.results[i]; ++i) {
    const Node node = step.results[i].node();
    nodes[i] = {node.dtype, node.rows, node.cols};
  }
  return program.record(*step.operation, inputs, step.flags, nodes);
}

/// An operation's body on inputs like these, recorded apart, where nothing merges with other steps.
struct Body : Program {
  Body(const Operation& operation, const Values& like, const Flags& flags)
      : Program(like[0].program->batch) {
    for (int i = 0; i < kEach; ++i) {
      if (const Value& x = like[i])
        arguments[i] = add({x.dtype(), x.rows(), x.cols(), x.node().varies});
    }
    results = operation.body(arguments, flags);
    finish(results);
  }

  Values arguments = {}, results = {};
};

}  // namespace lanewise
