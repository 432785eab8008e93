// Joins the program of a loop's body to the program that calls it.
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

  /// Gives the body its arguments.
  LoopLowering(Side outer, Side inner, const Step& step, LoweredLoop& loop);
  /// Once the body's steps are lowered: stores its outputs, and records the call.
  void finish();

 private:
  std::int32_t outer_array(Value x);
  std::int32_t inner_array(const ValueType& type, ssa::Array::Role role);
  void pass_constants(const Value& x, const Value& argument);
  std::int32_t copy_of(const Value& y);

  Side outer_, inner_;
  const Step& step_;
  const Graph& body_;
  LoweredLoop& loop_;
};

}  // namespace lanewise
