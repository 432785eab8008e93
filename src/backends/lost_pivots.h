// When a pivot that is not zero makes a matrix singular all the same.
//
// A fused multiply-add keeps the rounding of a multiplier, so the last pivot of [[1, 2], [3, 6]] is
// 1e-16. But a pivot as small can be exact, as that of [[1, 1], [1, 1 + eps]] is. So a pivot that
// is small beside its terms, the largest product that elimination took from it, is measured again.
// Let u x = pivot eₖ. Then entry k of l⁻¹ pᵀ a x, with a x summed in twice the precision, is the
// exact pivot but for an error of second order.
#pragma once

#include <limits>

#include "lanewise/dims.h"

namespace lanewise {

/// Pivots above this fraction of their terms are not measured. 99% of exactly singular matrices
/// have a smaller one in float32, and under 0.1% of random ones do. float64 can afford a margin.
template <class Real>
constexpr Real suspect_pivot(Index n) {
  return static_cast<Real>(n) * (sizeof(Real) == 4 ? Real(0x1p-20) : Real(0x1p-40));
}

/// A pivot is lost if the exact one is below this fraction of it, as it is in a singular matrix.
inline constexpr double kVanishedPivot = 0x1p-7;

/// It is also lost if it is within eps of one of its own terms l(k, j) u(j, k), and is off by this
/// fraction of itself. That finds matrices that are singular but for the rounding of their entries
/// as often as LAPACK's exact zeros do.
inline constexpr double kWrongPivot = 1.0 / 3;

/// A GPU does not measure a pivot again. There it is lost if it is below what rounding can change
/// its terms by: nearly eps of each, for its factor and itself. At a whole eps, the exact pivot of
/// [[1, 1], [1, 1 + eps]] would be on the edge.
template <class Real>
inline constexpr Real kRoundingOfTerm = std::numeric_limits<Real>::epsilon() / 16 * 15;

}  // namespace lanewise
