// Joins the program of a loop's body to the program that calls it, or makes it part of that.
#pragma once

#include "lower/lower.h"
#include "lower/values.h"

namespace lanewise {

class LoopLowering {
 public:
  struct Side {
    ssa::Builder& builder;
    ValueTable& values;
  };

  /// Entries of carries, by the carry's number and the entry's.
  using Zeros = std::vector<std::pair<int, Index>>;
  /// Those that are zero by construction before the first trip.
  static Zeros first_zeros(ValueTable& outer, const Step& step);

  /// Gives the body its arguments, on the assumption that `zeros` are so in every trip.
  LoopLowering(Side outer, Side inner, const Step& step, LoweredLoop& loop, Zeros& zeros);
  /// Once the body's steps are lowered: whether `inline_loop` would serve better than a call.
  [[nodiscard]] bool is_brief() const;
  /// Otherwise: whether they keep the zeros. It drops those that they do not.
  bool keeps_zeros();
  /// If they do: stores the body's outputs, and records the call.
  void finish();

 private:
  std::int32_t outer_array(Value x);
  std::int32_t inner_array(const ValueType& type, ssa::Array::Role role);
  void pass_constants(const Value& x, const Value& argument);
  void set_zeros(ValueTable& values, const Values& carries) const;
  std::int32_t copy_of(const Value& y);

  Side outer_, inner_;
  const Step& step_;
  const Graph& body_;
  LoweredLoop& loop_;
  Zeros& zeros_;
};

/// `trip` records the body: it replaces the entries of each argument with those of each carry.
void inline_loop(LoopLowering::Side outer, const Step& step,
                 FunctionRef<void(std::vector<std::vector<Entry>>&)> trip);

}  // namespace lanewise
