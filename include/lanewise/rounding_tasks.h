// The tasks that judge what is equal, zero or infinite but for the limits of a type, under the
// terms of tasks.h. They are optional: without them only exact ties and zeros are seen. No result
// is of a half type. Values `w` are k x 1, real and sorted.
#pragma once

#include "lanewise/eigen_tasks.h"

namespace lanewise {

/// How far rounding may have moved the values of a decomposition, given their vectors. Two values
/// are tied if they differ by no more than the larger `slack`.
struct SlackTask {
  static constexpr std::string_view kName = "slack";
  ConstView w = {};
  ConstView v = {}, u = {};  ///< of k columns; `u` may be absent
  View flushed = {};         ///< w, with zero for each value that is rounding alone
  View slack = {};           ///< like `w`
  Modes modes = Modes::eigen;
  /// `flushed` is NaN throughout if two values sum to zero or, unless they are signed, one is zero.
  bool needs_sums = false;

  auto operands() { return std::tie(flushed, slack, w, v, u); }
};

/// Tied values move by the eigenvalues of their block of the Hermitian part of m. This shifts those
/// blocks apart, so that the tangents of all of w are `weights` eigvalsh(`blocks`) + `offsets`.
struct ClusterTask {
  static constexpr std::string_view kName = "cluster";
  ConstView m = {}, w = {}, slack = {};
  View blocks = {};                 ///< like `m`, and zero on entry
  View weights = {}, offsets = {};  ///< like `w`
  Modes modes = Modes::eigen;

  auto operands() { return std::tie(blocks, weights, offsets, m, w, slack); }
};

/// Sets to zero the first pivot of a QR or an LU whose column depends on those before it.
struct DependenceTask {
  static constexpr std::string_view kName = "dependence";
  View factor = {};  ///< r, or without `q` the packed l and u
  ConstView q = {};
  View work = {};  ///< like a column of `factor`, with an entry for each pivot to be tested

  auto operands() { return std::tie(factor, work, q); }
};

/// `product` is v diag(f(w)) vᴴ as computed, for the eigenpairs of the lower triangle of `a`.
/// Writes it to `to` afresh if w or f(w) overflowed, and leaves the other matrices alone.
struct OverflowTask {
  static constexpr std::string_view kName = "overflow";
  SpectrumTask::Function function = SpectrumTask::Function::power;
  double power = 1, tolerance = 0;  ///< as in a SpectrumTask
  ConstView product = {}, a = {}, w = {}, v = {};
  View to = {};

  auto operands() { return std::tie(to, product, a, w, v); }
};

}  // namespace lanewise
