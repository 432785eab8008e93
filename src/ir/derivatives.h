// The primitives `jvp` and `jacobian`: derivatives that a function takes of a part of itself.
//
// The region is that part. Its arguments are the step's first inputs, and the first `Moving::count`
// of them move. Its outputs are the step's first results. For each of those that is of floating
// point, `jvp` then gives a tangent, from one more input for each moving argument. `jacobian` gives
// a matrix for each moving argument, with a row for each entry of the output.
#pragma once

#include "ir/primitives.h"

namespace lanewise {

inline bool is_derivative(const Step& step) {
  return step.operation == &primitives::jvp || step.operation == &primitives::jacobian;
}

std::vector<ValueType> derivative_result_types(const Step& step);

/// How a Jacobian is found: a pass for each of its columns or, in reverse, for each of its rows.
struct JacobianPasses {
  Index count = 0;
  bool reverse = false;
  /// False if there are complex arguments and complex outputs, so that no one matrix is enough.
  bool exists = true;
};
JacobianPasses passes_of(const Step& jacobian);

/// Roughly how many steps it stands for, or more than `Graph::kMaxSteps`.
Index expanded_size(const Step& step);

}  // namespace lanewise
