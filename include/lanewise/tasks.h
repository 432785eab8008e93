// What a back end is asked to do. Operations validate their arguments and reduce them to these.
//
// In every task:
// - Each operand that is present has the same batch axes (one or more, merged where the strides
//   allow), then two matrix axes. No axis is empty, but for the inner one of a product.
// - Strides are arbitrary. An input may be conjugated, and is broadcast by strides of zero.
// - Outputs overlap nothing, except where a task says so.
// - The floating-point operands share one `compute_type`, so float16, bfloat16 and float32 may
//   mix. Arithmetic is done in that type, and a result is rounded once.
// - `kName` is its own, and `operands()` lists its views, beginning with a result.
#pragma once

#include <complex>
#include <cstdint>
#include <string_view>
#include <tuple>

#include "lanewise/flags.h"
#include "lanewise/view.h"

namespace lanewise {

/// How a kernel reports on each matrix. A matrix that fails gets a result of NaN throughout.
struct Status {
  static constexpr std::int32_t kFailed = 1;
  static constexpr std::int32_t kBadPivots = 2;

  /// If present: int32, 1 x 1, written for every matrix. -1 stands for bad pivots.
  View info = {};
  /// If not null: a word on the device, into which each failing matrix atomically ORs its reason.
  std::int32_t* flags = nullptr;
};

/// to = from, with the entries outside `part` zero whatever `from` holds there. Also takes int32.
struct CopyTask {
  static constexpr std::string_view kName = "copy";
  enum class Part : std::uint8_t { all, lower, upper };
  enum class Diagonal : std::uint8_t { keep, zero, one };

  ConstView from = {};  ///< absent means zeros
  View to = {};         ///< may be exactly `from`
  Part part = Part::all;
  Diagonal diagonal = Diagonal::keep;

  auto operands() { return std::tie(to, from); }
};

/// c = alpha a b + add.
struct MatmulTask {
  static constexpr std::string_view kName = "matmul";
  ConstView a = {}, b = {};
  ConstView add = {};  ///< may be absent, or exactly `c`
  View c = {};
  std::complex<double> alpha = 1;

  auto operands() { return std::tie(c, a, b, add); }
};

/// Factors an m x n matrix. The pivot is the first largest |re| + |im| of its column, with NaN
/// largest of all. A zero pivot goes into `info`, but fails the matrix only without pivoting.
struct LuTask {
  static constexpr std::string_view kName = "LU";
  ConstView a = {};
  View lu = {};
  View pivots = {};  ///< min(m, n) x 1; without pivoting 1, 2, 3, ...
  bool pivot = true;
  Status status = {};
  /// For a solver's own factors, of a square matrix with pivoting: a lost pivot is stored as zero.
  bool zeroes_lost_pivot = false;

  auto operands() { return std::tie(lu, a, pivots, status.info); }
};

/// to = pᵀ from, which applies the row swaps in order, or with `undo` to = p from.
struct PermuteTask {
  static constexpr std::string_view kName = "permute";
  ConstView pivots = {};  ///< k x 1 for k <= rows, not yet validated
  ConstView from = {};    ///< absent means the identity
  View to = {};
  bool undo = false;
  Status status = {};

  auto operands() { return std::tie(to, pivots, from, status.info); }
};

/// Reads the lower triangle, ignoring the imaginary part of its diagonal, and writes l with zeros
/// above it. A matrix fails at the first pivot that is not greater than zero, NaN included.
struct CholeskyTask {
  static constexpr std::string_view kName = "Cholesky";
  ConstView a = {};
  View l = {};
  Status status = {};
  bool zeroes_lost_pivot = false;  ///< for a solver's own factor: a lost pivot fails the matrix too

  auto operands() { return std::tie(l, a, status.info); }
};

/// Solves a x = b: every solver, and the inverse. A matrix fails as it would in its factorisation
/// or, if it comes factored or triangular, at the first zero on a diagonal that is read. One that
/// it factors itself also fails at a lost pivot, which is only the rounding of the terms that
/// formed it.
struct SolveTask {
  static constexpr std::string_view kName = "solve";
  /// What `a` holds.
  enum class Form : std::uint8_t {
    general,            ///< to be factored as by LuTask
    positive_definite,  ///< to be factored as by CholeskyTask
    lu,                 ///< the result of LuTask, with `pivots`
    cholesky,           ///< l in the lower triangle
    lower,
    upper,
  };

  Form form = Form::general;
  ConstView a = {};
  ConstView pivots = {};  ///< `lu` only: n x 1, not yet validated
  ConstView b = {};       ///< absent means the identity; `general` and `positive_definite` only
  View x = {};
  bool transposed = false;     ///< `general` and `lu` only: solve aᵀ x = b from the factors of a
  bool unit_diagonal = false;  ///< `lower` and `upper` only
  Status status = {};

  auto operands() { return std::tie(x, a, pivots, b, status.info); }
};

/// The product of the pivots, with the exponent kept apart so that only the result can overflow.
struct DetTask {
  static constexpr std::string_view kName = "determinant";
  ConstView a = {};
  View value = {};    ///< 1 x 1: the determinant, or only its sign if `log_abs` is present
  View log_abs = {};  ///< 1 x 1, real
  Assume assume = Assume::general;
  Status status = {};  ///< only `positive_definite` can fail

  auto operands() { return std::tie(value, a, log_abs, status.info); }
};

/// As `rcond` describes, whatever the scale of `a`. A matrix with NaN or infinity gives NaN.
struct RcondTask {
  static constexpr std::string_view kName = "rcond";
  ConstView a = {};
  View rcond = {};  ///< 1 x 1, real

  auto operands() { return std::tie(rcond, a); }
};

/// a = v diag(w) vᴴ with w ascending, from the lower triangle, ignoring the imaginary part of its
/// diagonal. In each column of v, the first entry within 8 eps of the largest is real and positive,
/// and no other exceeds it. A NaN or infinity, or no convergence, gives an `info` of 1.
struct EighTask {
  static constexpr std::string_view kName = "eigh";

  ConstView a = {};
  View w = {};  ///< n x 1, real
  View v = {};  ///< n x n, eigenvectors in columns
  Status status = {};

  auto operands() { return std::tie(v, w, a, status.info); }
};

/// The `w` of an EighTask alone, equal to that task's to within rounding.
struct EigvalshTask {
  static constexpr std::string_view kName = "eigvalsh";

  ConstView a = {};
  View w = {};  ///< n x 1, real
  Status status = {};

  auto operands() { return std::tie(w, a, status.info); }
};

/// to = scale (first + second), entry by entry: the sums, masks and mirrors of the derivatives.
struct CombineTask {
  static constexpr std::string_view kName = "combine";
  /// Weights for the entries below, on and above the diagonal. Weight 0 drops even a NaN.
  struct Weights {
    float below = 1, diagonal = 1, above = 1;

    friend bool operator==(const Weights&, const Weights&) = default;
  };

  ConstView first = {};
  Weights first_weights = {};
  ConstView second = {};  ///< may be absent
  Weights second_weights = {};
  ConstView scale = {};  ///< 1 x 1; absent means 1. An entry with both weights 0 stays zero.
  ConstView gate = {};   ///< of any size: if present and zero throughout, `to` is zero throughout
  View to = {};          ///< may be exactly `first` or `second`, conjugated or not

  auto operands() { return std::tie(to, first, second, scale, gate); }
};

/// to = x y, entry by entry.
struct MultiplyTask {
  static constexpr std::string_view kName = "multiply";
  ConstView x = {}, y = {};
  View to = {};

  auto operands() { return std::tie(to, x, y); }
};

/// Merges the `info` of a later step: where `info` is 0 and `later` is not, it gets later + offset.
struct FirstFailureTask {
  static constexpr std::string_view kName = "first failure";
  View info = {};
  ConstView later = {};
  std::int32_t offset = 0;
  std::int32_t* flags = nullptr;  ///< as in `Status`, for each `later` that is not 0

  auto operands() { return std::tie(info, later); }
};

/// c = scale times the cofactors of a, which are det(a) a⁻ᵀ where that exists. They are right where
/// it does not, and where the determinant alone overflows or underflows. A `scale` of zero gives
/// zeros whatever `a` holds; otherwise NaN or infinity in `a` gives NaN throughout.
struct CofactorTask {
  static constexpr std::string_view kName = "cofactor";
  ConstView a = {};
  ConstView scale = {};  ///< 1 x 1
  View c = {};

  auto operands() { return std::tie(c, a, scale); }
};

// Backward tasks: whole derivatives, which a back end may take in one kernel or decline.
//
// `g` is the gradient of the forward task's result, and `ga` and `gb` receive those of its inputs,
// matrix by matrix. Where `g` is zero throughout a matrix, so are they, whatever the rest holds.
// Otherwise a matrix that failed gives NaN in every entry that the forward task read.

/// For the SolveTask with these fields: gb = a⁻ᴴ g and ga = -gb xᴴ, transposed if the task was.
/// ga is with respect to the matrix itself, even where `a` holds its factors. It is zero outside
/// what a triangular form reads, and Hermitian for `positive_definite` and `cholesky`.
struct SolveVjpTask {
  static constexpr std::string_view kName = "solve backward";
  SolveTask::Form form = SolveTask::Form::general;
  ConstView a = {}, pivots = {}, x = {}, g = {};
  View ga = {};
  View gb = {};  ///< may be absent
  bool transposed = false;
  bool unit_diagonal = false;

  auto operands() { return std::tie(ga, gb, a, pivots, x, g); }
};

/// ga = -yᴴ g yᴴ for the inverse y, or the Hermitian part of that.
struct InvVjpTask {
  static constexpr std::string_view kName = "inverse backward";
  ConstView y = {}, g = {};
  View ga = {};
  bool hermitian = false;

  auto operands() { return std::tie(ga, y, g); }
};

/// For a square LuTask. A zero on the diagonal of `lu`, or a bad pivot, counts as a failure.
struct LuVjpTask {
  static constexpr std::string_view kName = "LU backward";
  ConstView lu = {}, pivots = {}, g = {};
  View ga = {};

  auto operands() { return std::tie(ga, lu, pivots, g); }
};

/// The Hermitian gradient of a CholeskyTask. Only the lower triangles of `l` and `g` are read.
struct CholeskyVjpTask {
  static constexpr std::string_view kName = "Cholesky backward";
  ConstView l = {}, g = {};
  View ga = {};

  auto operands() { return std::tie(ga, l, g); }
};

}  // namespace lanewise
