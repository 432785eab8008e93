// The tasks of the general eigenproblem, under the terms of tasks.h. But a result may be complex
// where `a` is real. NaN or infinity, or no convergence, gives an `info` of 1.
#pragma once

#include "lanewise/tasks.h"

namespace lanewise {

/// As `eig` describes. Each column of v follows the sign rule of an EighTask.
struct EigTask {
  static constexpr std::string_view kName = "eig";
  ConstView a = {};
  View w = {};  ///< n x 1, complex
  View v = {};  ///< n x n, complex; may be absent
  Status status = {};

  auto operands() { return std::tie(w, v, a, status.info); }
};

/// As `SchurFactors` describes. If `a` is real and t complex, each entry on the diagonal of t is
/// exactly real, or one of two neighbours that are exactly conjugate.
struct SchurTask {
  static constexpr std::string_view kName = "Schur";
  ConstView a = {};
  View t = {}, z = {};  ///< both of the type of `a`, or both complex
  Status status = {};

  auto operands() { return std::tie(t, z, a, status.info); }
};

}  // namespace lanewise
