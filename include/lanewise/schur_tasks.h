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

/// A function of the complex upper triangle t, or an equation in that and another, s. `info` is 1
/// if x is not finite, or does not exist to within the rounding of a Schur decomposition.
struct TriangularTask {
  static constexpr std::string_view kName = "triangular function";
  enum class Goal : std::uint8_t {
    root,  ///< the principal one, as is the logarithm
    logarithm,
    sign,       ///< 1 or -1 for each eigenvalue, as its real part is
    sylvester,  ///< t x + x sᴴ = c
    stein,      ///< x - t x sᴴ = c
  };

  Goal goal = Goal::root;
  bool must_be_real = false;         ///< a negative eigenvalue leaves no root or logarithm
  ConstView t = {}, s = {}, c = {};  ///< the last two only for an equation
  View x = {};
  Status status = {};

  auto operands() { return std::tie(x, t, s, c, status.info); }
};

}  // namespace lanewise
