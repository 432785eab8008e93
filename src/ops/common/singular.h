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

/// x / y for a real y that may have one row or one column, where 0 / 0 is 0.
inline Value divided(const Value& x, const Value& y) {
  return x ? ops::quotient({x, spread(y, x.rows(), x.cols())})[0] : x;
}

/// (xᵢⱼ - conj(xⱼᵢ)) / (sᵢ + sⱼ). Taking the skew part on both sides of the division keeps a real
/// diagonal exactly zero, in the transpose too.
inline Value over_sums(const Value& x, const Value& s) {
  const auto skew = [](const Value& y) { return 0.5F * y - 0.5F * y.adjoint(); };
  return skew(divided(skew(x), projected(spread(s, s.rows(), s.rows()), Structure::hermitian)));
}

}  // namespace lanewise
