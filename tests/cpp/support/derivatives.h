// The VJP of each row of the table of operations, and the running and judging of it.
#pragma once

#include "support/problem.h"

namespace lanewise::test {

using Stacks = std::vector<Stack>;

/// A problem, with a gradient for each of its outputs. Those of pivots are not used.
struct Pullback {
  Problem problem;
  Stacks cotangents;

  static Pullback sample(const Problem& problem, Random& random);
  /// Of the sum of all the outputs' entries.
  static Pullback of_sum(const Problem& problem);
  /// The same numbers as float64 or complex128.
  [[nodiscard]] Pullback widened() const;
};

struct VjpSetting {
  std::vector<Layout> layouts = {Layout::contiguous};  ///< of all the arrays, taken in turn
  unsigned needs = ~0U;                                ///< bit i asks for the gradient of input i
  bool saves = true;     ///< the forward call keeps what speeds up the VJP
  bool repeats = false;  ///< each cotangent is its first entry, with strides of zero
};

/// Runs the operation and its VJP, for one stack per input: without matrices if it was not needed.
Stacks gradients(const Backend& backend, const Pullback& pullback, const VjpSetting& setting = {});

/// Each gradient that is there agrees with the reference back end's in double precision, to within
/// the rounding of a well-conditioned problem. A half type is allowed just one rounding of its own.
testing::AssertionResult are_accurate(const Pullback& pullback, const Stacks& found);

/// Each gradient of a double-precision problem agrees with a central difference in a random
/// direction, and is Hermitian, or zero where the input is not read, as the contract asks.
testing::AssertionResult match_differences(const Pullback& pullback, const Stacks& found,
                                           Random& random);

}  // namespace lanewise::test
