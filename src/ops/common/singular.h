// What the operations on a = u diag(s) vh share. No rule squares a singular value.
#pragma once

#include "lanewise/orthogonal_tasks.h"
#include "ops/common/eigen.h"

namespace lanewise {

inline constexpr Operand kSingularValues{"s", "k.", Type::real};

inline void derive_singular_values(Signature& call) {
  derive_shorter_side(call);
  if (call.flags().rotation) require_square(call, "rotation");
}

/// Only there can one singular value pass through zero smoothly, by changing its sign.
inline bool is_real_square(const Value& a) {
  return !is_complex(a.dtype()) && a.rows() == a.cols();
}

inline Flags of_singular_values(bool may_be_signed) {
  return {.modes = may_be_signed ? Modes::signed_singular : Modes::singular};
}

/// A QuotientTask, for a y that may have one row or one column.
inline Value divided(const Value& x, const Value& y, const Value& flushed = {}) {
  if (!x) return x;
  return ops::quotient(
      {x, broadcast(y, x.rows(), x.cols()), broadcast(flushed, x.rows(), x.cols())})[0];
}

/// (xᵢⱼ - conj(xⱼᵢ)) / (sᵢ + sⱼ). Taking the skew part on both sides of the division keeps a real
/// diagonal exactly zero, in the transpose too.
inline Value over_sums(const Value& x, const Value& s, const Value& flushed = {}) {
  const auto skew = [](const Value& y) { return 0.5F * y - 0.5F * y.adjoint(); };
  const auto means = [&](const Value& y) {
    return projected(broadcast(y, s.rows(), s.rows()), Structure::hermitian);
  };
  return skew(divided(skew(x), means(s), means(flushed)));
}

}  // namespace lanewise
