// The primitive `loop`, which serves for scans and for loops that stop by themselves.
//
// Its region is the body. Argument i of that stands for input i of the step, and output i gives
// result i. The arguments are the carries, then a slice of each sequence, then the constants. The
// outputs are the carries for the next trip, then slices that are stacked. Slice t of a value is
// the t-th run of its entries in row-major order.
//
// Derivatives need two things that a stored graph may not have. One more input, the `count`, is an
// int64: an item makes trip t only if that is below it. And a value may end within its last slice.
// What an item would have stacked in the trips that it does not make is unspecified.
#pragma once

#include "ir/algebra.h"

namespace lanewise {

enum class LoopRole : std::uint8_t { carry, sequence, constant };

inline const Graph& body_of_loop(const Step& loop) { return *loop.regions[0]; }
inline LoopRole role_of(const Step& loop, int operand) {
  const auto& form = loop.get<Loop>();
  if (operand < form.carries) return LoopRole::carry;
  return operand < form.carries + form.sequences ? LoopRole::sequence : LoopRole::constant;
}
inline Value count_of_loop(const Step& loop) { return loop.inputs[loop.get<Loop>().operands()]; }

/// A loop that is being built. Its operands may be added in any order.
class NewLoop {
 public:
  /// It has the length, the direction and the way of stopping of `like`.
  NewLoop(Graph& outer, const Loop& like, const Value& count, Axes batch = kAllAxes);

  [[nodiscard]] Graph& body() const { return *body_; }

  /// Each returns the body's argument for a value of the outer graph.
  Value add(LoopRole role, const Value& x, const Extents& shape, bool linear = false);
  Value carry(const Value& first, bool linear = false) {
    return add(LoopRole::carry, first, first.shape(), linear);
  }
  Value constant(const Value& x) { return add(LoopRole::constant, x, x.shape()); }
  /// In the role of an operand of another loop.
  Value add_like(const Step& loop, int operand, const Value& x, bool linear = false) {
    return add(role_of(loop, operand), x, body_of_loop(loop).arguments[operand].shape(), linear);
  }

  /// An absent value is zero.
  void set_next(const Value& carry, const Value& next);
  /// Returns its number, for `stacked`.
  int stack(const Value& slice, const Extents& whole);

  /// The step, with the types of its results. The body may have `more` arguments and outputs.
  std::pair<Step, std::vector<ValueType>> step(const Values& more_arguments = {},
                                               const Values& more_outputs = {});
  void record(const Values& more_arguments = {}, const Values& more_outputs = {});

  // Once it is recorded.
  [[nodiscard]] Value last(const Value& carry) const { return results_[carries_.at(carry.id)]; }
  [[nodiscard]] Value stacked(int number) const { return results_[form_.carries + number]; }

 private:
  Graph& outer_;
  Loop form_;
  Value count_;
  std::shared_ptr<Graph> body_;
  std::array<Values, 3> inputs_, arguments_;  // by role
  std::unordered_map<int, int> carries_;      // their numbers, by node
  Values next_, slices_, results_;
  std::vector<ValueType> stacks_;
};

/// Whether a graph has a loop, at any depth, whose number of trips depends on the item.
bool has_uneven_loop(const Graph& graph);

}  // namespace lanewise
