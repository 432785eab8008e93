// Traces a part of a function that is to become a region: a loop's body, or what is differentiated.
//
// The part is recorded in the function's own graph, on placeholders, so it may use any value from
// outside. The steps that depend on a placeholder then move to the region. The others stay, which
// hoists them out of a loop.
#pragma once

#include "fuse/recording.h"

namespace lanewise {

class Scope {
 public:
  /// How far the trace has come.
  struct Mark {
    int steps;
    std::size_t hazards;
  };
  static Mark mark();
  /// How many more scopes may open within those that are open.
  static int spare_depth();

  /// What was traced since `start` moves to the region, whatever it depends on.
  explicit Scope(const Mark& start = mark());
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  /// From then on it is an error to use what depends on a placeholder.
  ~Scope();

  /// The region's `argument` is to stand for it.
  Value placeholder(const Value& argument);

  /// Takes over the hazards that have been traced in it and can reach these values. Each has an
  /// `info`, which is 0 where its failure is dropped.
  std::vector<Hazard> take_hazards(const Values& outputs);

  /// Records what these values need in the region, and returns them there. `capture` gives the
  /// region's argument for a value from outside.
  Values move_to(Graph& region, const Values& outputs, FunctionRef<Value(const Value&)> capture);

 private:
  Value copy_of(const Value& x, Graph& region, FunctionRef<Value(const Value&)> capture);
  /// The steps from `first` that came before the scope or depend on one that did, or on a
  /// placeholder; and their nodes.
  [[nodiscard]] std::pair<std::vector<int>, std::unordered_set<int>> inner(int first) const;

  Recording& recording_;
  Graph& graph_;
  Mark start_;
  int first_step_;                         // of those that are traced while it is open
  std::unordered_map<int, Value> copies_;  // by node
  std::vector<int> placeholders_;
};

/// While it lasts, loops that stop make no trip for an item unless a boolean is true. So none runs
/// for ever on values that are to be dropped.
class Gate {
 public:
  explicit Gate(const Value& is_open);
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() { recording_.gate_ = outer_; }

  /// x, but false where a gate is shut.
  static Value applied(const Value& x);

 private:
  Recording& recording_;
  Value outer_;
};

}  // namespace lanewise
