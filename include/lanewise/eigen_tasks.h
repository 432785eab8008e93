// The tasks around a Hermitian eigensolver, under the terms of tasks.h. Matrices are n x n, and
// eigenvalues `w` are n x 1 and real.
#pragma once

#include "lanewise/tasks.h"

namespace lanewise {

/// Turns each column of `from` so that its first largest entry is real and positive.
struct SignTask {
  static constexpr std::string_view kName = "sign";
  ConstView from = {};
  View to = {};

  auto operands() { return std::tie(to, from); }
};

/// In each column, the reciprocal of the first largest real part of `from`, and zeros elsewhere.
struct PeakTask {
  static constexpr std::string_view kName = "peak";
  ConstView from = {};
  View to = {};

  auto operands() { return std::tie(to, from); }
};

/// What sorted values are. Those of a real square matrix's SVD may be taken as signed, since one
/// of them can pass through zero smoothly.
enum class Modes : std::uint8_t { eigen, singular, signed_singular };

/// toᵢⱼ = xᵢⱼ / (wⱼ - wᵢ), with `diagonal` on the diagonal. Where wᵢ and wⱼ are tied it is NaN
/// unless, but for rounding, column j of x is zero and diagonalᵢ = diagonalⱼ. Then 0 / 0 is 0. A
/// singular value may also be tied with the negative of one.
struct GapTask {
  static constexpr std::string_view kName = "gap";
  ConstView x = {}, w = {};
  ConstView diagonal = {};  ///< like `w`; absent means zeros
  View to = {};
  ConstView slack = {};  ///< of a SlackTask
  Modes modes = Modes::eigen;
  double precision = 0;  ///< the eps of the type in which `diagonal` was computed

  auto operands() { return std::tie(to, x, w, diagonal, slack); }
};

/// Applies a function f of the eigenvalues, or its divided differences.
struct SpectrumTask {
  static constexpr std::string_view kName = "spectrum";
  enum class Function : std::uint8_t { power, log, exp };

  Function function = Function::power;
  double power = 1;
  /// Under a positive power, eigenvalues down to -tolerance max|w| count as zero.
  double tolerance = 0;
  /// 0: toᵢⱼ = xᵢⱼ f(wⱼ).  1: xᵢⱼ f[wᵢ, wⱼ].  2: Σₖ (xᵢₖ yₖⱼ + yᵢₖ xₖⱼ) f[wᵢ, wₖ, wⱼ].
  int order = 0;
  ConstView x = {}, w = {}, y = {};
  View to = {};
  Status status = {};  ///< 2 for an eigenvalue that is NaN, or outside the domain of f

  auto operands() { return std::tie(to, x, w, y, status.info); }
};

/// For an EighTask: ga is the Hermitian part of v m vᴴ, where m is the GapTask of vᴴ gv with `gw`
/// on the diagonal. A complex gv first loses its part along the phases that the sign rule fixes.
/// Optional, as the backward tasks of tasks.h are.
struct EighVjpTask {
  static constexpr std::string_view kName = "eigh backward";
  ConstView w = {}, v = {};
  ConstView gw = {}, gv = {};  ///< either may be absent
  View ga = {};

  auto operands() { return std::tie(ga, w, v, gw, gv); }
};

}  // namespace lanewise
