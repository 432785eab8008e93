// Where the backward kernels of the solvers give way to the rule.
#pragma once

#include "lanewise/view.h"

namespace lanewise::cpu {

/// The largest orders that they take: for a solve with one right-hand side, and where most of the
/// work is products of matrices. Measured for `solve` and `inv`.
inline constexpr Index kLargestForVector = 64;
inline constexpr Index kLargestForProducts = 32;

/// That for these right-hand sides, or -1 if they are too many at any order.
inline Index largest_order_for(const ConstView& sides) {
  if (sides.cols() > kLargestForProducts) return -1;
  return sides.cols() == 1 ? kLargestForVector : kLargestForProducts;
}

}  // namespace lanewise::cpu
