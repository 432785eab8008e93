// What every solver of op(a) x = b, or x op(a) = b, shares: one SolveTask, and one derivative.
#pragma once

#include "ops/common/declare.h"

namespace lanewise {

inline constexpr Operand kRightHandSide{
    .name = "b", .core = "nk", .sided = true, .vector_lacks = 'k'};
inline constexpr Operand kSolution{.name = "x", .core = "nk", .sided = true};

inline SolveTask::Form form_of(const Flags& flags) {
  return is_general(flags) ? SolveTask::Form::general : SolveTask::Form::positive_definite;
}

inline Call::Failure failure_as_assumed(const Flags& flags) {
  return is_general(flags) ? zero_pivot : not_positive_definite;
}

/// Whether the systems are those of aᵀ, conjugated or not: x op(a) = b is op(a)ᵀ xᵀ = bᵀ.
inline bool solves_transpose(const Flags& flags) {
  return (flags.trans == Trans::none) != flags.left;
}

/// b or x, with one system's vector in each column.
template <class Stack>
Stack as_columns(const Stack& stack, const Flags& flags) {
  return flags.left ? stack : stack.transposed();
}

/// The whole `run` of a solver, given the task that describes its matrix.
void run_solver(const Call& call, SolveTask task, const ConstView& b, const Job& job);

/// The whole `backward` of a solver, given the same. Saved factors stand in for the matrix.
bool try_solver_backward(const Call& call, SolveTask system, const Pullback& stacks,
                         const Flags& flags);

/// The same for a solver that is given factors. `ga` is their gradient, transposed if `system.a`
/// is.
bool try_factored_backward(const Call& call, SolveTask system, const Pullback& stacks,
                           const View& ga, const Flags& flags);

/// db - op(da) x, or db - x op(da): the right-hand side whose solution is dx.
Value residual(const Value& da, const Value& x, const Value& db, const Flags& flags);

/// op(a)⁻ᴴ g. The matrix is the step's first input, and b its last.
Values transpose_solver(const Step& step, const Values& g);

/// op(t)⁻¹ b, or b op(t)⁻¹, for one triangle t of `a`.
inline Value over_triangle(const Value& a, const Value& b, const Flags& flags) {
  return b ? ops::solve_triangular({a, b}, flags)[0] : b;
}

}  // namespace lanewise
