// The tasks around QR and the SVD, under the terms of tasks.h. A matrix `a` is m x n, with
// k = min(m, n), and singular values `s` are k x 1 and real.
#pragma once

#include "lanewise/tasks.h"

namespace lanewise {

/// a = q r, with a real diagonal of r. NaN or infinity gives NaN throughout.
struct QrTask {
  static constexpr std::string_view kName = "QR";
  /// Of that diagonal. With the last, a matrix is NaN if rounding may decide one of LAPACK's signs.
  enum class Signs : std::uint8_t { nonnegative, lapack, lapack_or_nan };

  ConstView a = {};
  View q = {};  ///< m x k, or m x m; may be absent
  View r = {};  ///< k x n, or with that q m x n
  Signs signs = Signs::nonnegative;

  auto operands() { return std::tie(r, q, a); }
};

/// a = u diag(s) vh with s descending. Each row of vh follows the sign rule of an EighTask. NaN or
/// infinity, or no convergence, gives an `info` of 1.
struct SvdTask {
  static constexpr std::string_view kName = "SVD";
  ConstView a = {};
  View u = {};  ///< m x k, or m x m
  View s = {};
  View vh = {};  ///< k x n, or with that u n x n. Both are absent for the values alone.
  /// For real square matrices: the last vectors are turned so that u and vh have a determinant of
  /// 1, and the last value with them.
  bool rotation = false;
  Status status = {};
  /// For the polar decomposition: this receives vhᴴ diag(s) vh, and `u` receives u vh. Then `s` and
  /// `vh` are absent.
  View p = {};

  auto operands() { return std::tie(s, u, vh, p, a, status.info); }
};

/// x = a⁺ b, where singular values up to `rtol` times the largest count as zero. NaN or infinity,
/// or no convergence, gives an `info` of 1 and a rank of -1. Any result may be absent.
struct LstsqTask {
  static constexpr std::string_view kName = "least squares";
  ConstView a = {};
  ConstView b = {};     ///< absent means the identity
  View x = {};          ///< present if `b` is
  View residuals = {};  ///< present with `b` alone: real, a squared norm in a row for each column
  View rank = {};       ///< 1 x 1, int32
  double rtol = 0;
  bool full_rank = false;  ///< nothing counts as zero, and a zero on the diagonal of r is a failure
  Status status = {};

  auto operands() { return std::tie(x, residuals, rank, a, b, status.info); }
};

/// to = x / y, entry by entry, where y is real, 0 / 0 is 0, and anything else over 0 is NaN.
struct QuotientTask {
  static constexpr std::string_view kName = "quotient";
  ConstView x = {}, y = {};
  View to = {};
  /// If present: zero where y is rounding. There a quotient that dwarfs the rest of its row is NaN.
  ConstView flushed = {};

  auto operands() { return std::tie(to, x, y, flushed); }
};

/// toᵢⱼ = xᵢⱼ / |sᵢ² - sⱼ²| where just one of the two values exceeds rtol s₀, and 0 elsewhere.
struct CutTask {
  static constexpr std::string_view kName = "cut";
  ConstView x = {}, s = {};
  View to = {};
  double rtol = 0;

  auto operands() { return std::tie(to, x, s); }
};

// Optional, as the backward tasks of tasks.h are. Any of their incoming gradients may be absent.

/// For a QrTask with m >= n, and a q of n columns. Dependent columns count as a failure.
struct QrVjpTask {
  static constexpr std::string_view kName = "QR backward";
  ConstView q = {}, r = {}, gq = {}, gr = {};
  View ga = {};

  auto operands() { return std::tie(ga, q, r, gq, gr); }
};

/// For a square SvdTask, with ties as svd.h describes them.
struct SvdVjpTask {
  static constexpr std::string_view kName = "SVD backward";
  ConstView u = {}, s = {}, vh = {}, gu = {}, gs = {}, gvh = {};
  View ga = {};

  auto operands() { return std::tie(ga, u, s, vh, gu, gs, gvh); }
};

}  // namespace lanewise
