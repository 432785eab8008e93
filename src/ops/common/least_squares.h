// What lstsq, pinv and matrix_rank share: one task, one cut-off, and the derivative of the cut.
#pragma once

#include "ops/common/singular.h"

namespace lanewise {

inline constexpr Operand kMaybeHermitian{
    .name = "a", .core = "mn", .structure = [](const Flags& flags) {
      return flags.hermitian ? Structure::hermitian : Structure::general;
    }};
inline constexpr Operand kRank{"rank", "..", Type::int32};

inline void check_cut_off(Signature& call) {
  if (call.flags().hermitian) require_square(call, "hermitian");
  const double rtol = call.flags().rtol.value_or(0);
  if (rtol >= 0) return;
  throw ValueError(message(call.operation().name, ": rtol must be zero or more, got ", rtol));
}

/// Rounding gives exactly dependent columns a singular value of a few eps at any height, since long
/// sums are compensated. A half type is rounded once, and so adds one of its own eps.
template <class Matrices>
double cut_off(const Flags& flags, const Matrices& a) {
  const DType dtype = precision_of(flags, a);
  constexpr Index kLeastIfLong = 4;
  const Index longer = std::max(a.rows(), a.cols());
  const auto side =
      static_cast<double>(std::max(std::min(a.rows(), a.cols()), std::min(longer, kLeastIfLong)));
  return flags.rtol.value_or(side * epsilon(compute_type(dtype)) +
                             (is_half(dtype) ? epsilon(dtype) : 0));
}

/// Runs a task that has only its results, of which `x` may be empty.
inline void run_least_squares(const Call& call, const Job& job, LstsqTask task) {
  task.a = job.inputs[0];
  task.rtol = cut_off(job.flags, task.a);
  task.full_rank = job.flags.rank == Rank::full;
  task.status = job.status;
  if (task.x && task.x.cols() == 0) task.b = task.x = task.residuals = {};
  if (task.a.rows() > 0 && task.a.cols() > 0) {
    if (task.x || task.rank) call.run(task);
    return;
  }
  if (!task.b || task.b.rows() == 0) {
    for (const View& result : {task.x, task.residuals, task.rank}) {
      if (result) call.run(CopyTask{.to = result});
    }
    return;
  }
  // With no unknowns b is its own residual, as it is beside a column of zeros.
  const Array zeros = call.temporary(task.a.dtype(), {task.a.rows(), 1});
  const Array unused = call.temporary(task.a.dtype(), task.residuals.transposed().shape());
  call.run(CopyTask{.to = zeros});
  call.run(LstsqTask{zeros, task.b, unused, task.residuals, task.rank, 0, false, task.status});
}

/// The flags of `pinv` for a rule's call, whose values may be wider than the user's.
inline Flags same_cut_off(const Point& at) {
  return {.rtol = cut_off(at.flags(), at.inputs[0]), .precision = at.flags().precision};
}

/// The tangent of aᴴ a.
inline Value gram_tangent(const Value& a, const Value& da) {
  const Value half = a.adjoint() * da;
  return half + half.adjoint();
}

/// The tangent of the part of a that x = a⁺ inverts, which is a (x a). What the default cut-off
/// drops is rounding, and there the formulas for a constant rank may take da itself. So is what the
/// frameworks' max(m, n) eps drops, unless the matrix is very long.
inline Value kept_tangent(const Value& a, const Value& x, const Value& da, const Flags& flags) {
  constexpr Index kVeryLong = 256;
  const auto side = static_cast<double>(std::min(std::max(a.rows(), a.cols()), kVeryLong));
  const DType dtype = compute_type(precision_of(flags, a));
  if (!da || flags.rtol <= std::max(side * epsilon(dtype), cut_off({.precision = dtype}, a)))
    return da;
  if (a.rows() < a.cols())
    return kept_tangent(a.adjoint(), x.adjoint(), da.adjoint(), flags).adjoint();
  return da * (x * a) + a * ops::projector_tangent({a, gram_tangent(a, da)}, flags)[0];
}

}  // namespace lanewise
