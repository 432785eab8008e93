// What eigh and eigvalsh share: a v = b v diag(w), where b may be absent.
#pragma once

#include "lanewise/rounding_tasks.h"
#include "ops/common/declare.h"

namespace lanewise {

inline constexpr OperandList kPencil{
    {.name = "a", .core = "nn", .structure = hermitian},
    {.name = "b", .core = "nn", .structure = hermitian, .optional = true}};
inline constexpr Operand kEigenvalues{"eigenvalues", "n.", Type::real};

inline std::string not_diagonalised(std::int32_t info) {
  return info == 1 ? "holds NaN or infinity, or its iteration did not converge"
                   : "has a b that is not positive definite";
}

/// The same Hermitian matrices, with the triangle that is read below the diagonal.
template <class Stack>
Stack read_below(const Stack& a, const Flags& flags) {
  return is_upper(flags) ? a.adjoint() : a;
}

/// The Hermitian matrix of a lower triangle, with a real `shift` added to its diagonal.
inline Value mirrored(const Value& a, const Value& shift = {}) {
  const Value diagonal = as_type(combine({real(a), kDiagonal}, {shift}), a.dtype());
  return combine({a, kStrictlyLower}, {a.adjoint(), kStrictlyUpper}) + diagonal;
}

/// With b = l lᴴ, l⁻¹ a l⁻ᴴ has the eigenvalues w and the eigenvectors lᴴ v.
struct Reduced {
  Value l, a;
};

inline Reduced reduced(const Values& pencil, const Flags& flags) {
  const Value a = read_below(pencil[0], flags);
  const Value b = read_below(pencil[1], flags);
  const Value l = ops::cholesky({b}, {.info_offset = static_cast<std::int32_t>(b.rows())})[0];
  // Cholesky takes an infinite diagonal. This is NaN there, and zero elsewhere.
  const Value flaw = combine({real(b), kDiagonal}, {real(b).transposed(), {0, -1, 0}});
  const Value half_way = ops::solve_triangular({l, mirrored(a, flaw)})[0];
  return {l, ops::solve_triangular({l, half_way.adjoint()})[0]};
}

inline constexpr Operand kSlack{
    .name = "slack", .core = "n.", .type = Type::real, .optional = true};

/// Without a `slack`, as in the programs of format 1, only values that are equal are tied.
inline void run_gaps(const Call& call, GapTask task, const Flags& flags) {
  const Array zeros = task.slack ? Array() : call.temporary(task.w.dtype(), {task.w.rows(), 1});
  if (zeros) {
    call.run(CopyTask{.to = zeros});
    task.slack = zeros;
  } else {
    task.modes = flags.modes;
    task.precision = epsilon(precision_of(flags, task.x));
  }
  call.run(task);
}

/// dw, and the c of dv = v c but for the phases. With m = vᴴ da v - vᴴ db v diag(w), dw is the
/// diagonal of m, cᵢⱼ = mᵢⱼ / (wⱼ - wᵢ), and vᴴ b v = I gives the diagonal of c.
inline Values mode_tangents(const Point& at, const Value& v, const Values& d) {
  const Value& w = at.results[0];
  const Value of_b = v.adjoint() * d[1] * v;
  const Value m = v.adjoint() * (d[0] * v) - multiply(of_b, as_type(w, v.dtype()).transposed());
  const Values parts = ops::split_modes({m, w, ops::slack({v, w})[1]});
  return {parts[0], parts[1] - 0.5F * masked(of_b, kDiagonal)};
}

/// i times the phase that the largest entry of each column gains, which the sign rule takes back.
inline Value gained_phases(const Value& v, const Value& dv) {
  if (!is_complex(v.dtype())) return {};
  const Value turn = sum(multiply(dv, ops::peaks({v})[0]), 1, v.cols());
  return 0.5F * (turn - turn.conjugated());
}

/// xᵢⱼ (dwⱼ - dwᵢ).
inline Value times_gaps(const Value& x, const Value& dw) {
  const Value column = as_type(dw, x.dtype());
  return multiply(x, column.transposed()) - multiply(x, column);
}

/// `ops::join_modes`, where c may be zero too.
inline Value joined_modes(Values operands, DType dtype, const Flags& flags) {
  const Index n = operands[1].rows();
  if (!operands[0])
    operands.set(0, masked(broadcast(as_type(operands[2], dtype), n, n), {0, 0, 0}));
  return operands[0] ? ops::join_modes(operands, flags)[0] : Value();
}

}  // namespace lanewise
