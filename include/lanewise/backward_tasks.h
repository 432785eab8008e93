// More optional tasks for derivatives, under the terms of tasks.h.
#pragma once

#include "lanewise/tasks.h"

namespace lanewise {

/// A backward task for the SolveTask with these fields, whose form is `lu` or `cholesky`. Unlike
/// that of a SolveVjpTask, ga is with respect to the factors. It is zero above a Cholesky factor.
struct FactoredVjpTask {
  static constexpr std::string_view kName = "factored solve backward";
  SolveTask::Form form = SolveTask::Form::lu;
  ConstView a = {}, pivots = {}, b = {}, g = {};
  View ga = {};
  View gb = {};  ///< may be absent
  bool transposed = false;

  auto operands() { return std::tie(ga, gb, a, pivots, b, g); }
};

}  // namespace lanewise
