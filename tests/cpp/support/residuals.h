// LAPACK's test ratios: an error over the error that rounding explains. NaN means a wrong result.
// For a half type, n eps stands for its own eps plus n of float32's.
#pragma once

#include "support/matrix.h"

namespace lanewise::test {

/// n eps, for the longer side of a. A half type is rounded only once, and n of its eps would excuse
/// a result of zero.
double roundings(const Matrix& a, DType dtype);

inline double over(double error, double allowed) { return error == 0 ? 0 : error / allowed; }

/// A power of two that brings the largest entry near 1, where norms and products are in range.
double unit_of(const Matrix& a);

/// ‖product - a‖ / (n ‖a‖ eps).
double factor_ratio(const Matrix& a, const Matrix& product, DType dtype);

/// ‖I - qᴴ q‖ / (n eps), for a factor of a.
double orthogonality_ratio(const Matrix& a, const Matrix& q, DType dtype);

/// The worst column's ‖b - a x‖ / (‖a‖ ‖x‖ eps), over n as well above n = 50.
double solve_ratio(const Matrix& a, const Matrix& b, const Matrix& x, DType dtype);

/// The smaller of ‖I - x a‖ and ‖I - a x‖, over n ‖a‖ ‖x‖ eps.
double inverse_ratio(const Matrix& a, const Matrix& x, DType dtype);

/// The worst entry's error in c = alpha a b + add, over eps times the sum of absolute terms.
double product_ratio(Value alpha, const Matrix& a, const Matrix& b, const Matrix& add,
                     const Matrix& c, DType dtype);

/// The worse of ‖a - b v w vᴴ b‖ / (n ‖a‖ eps) and ‖I - vᴴ b v‖ / (n eps), for a column w and a
/// well-conditioned b of norm near 1. A `b` without entries stands for the identity.
double eigenpair_ratio(const Matrix& a, const Matrix& b, const Matrix& w, const Matrix& v,
                       DType dtype);

/// ‖found - f(a)‖ over n eps (‖f(a)‖ + ‖a‖ max|f'|), where `reach` is the second term.
double function_ratio(const Matrix& exact, const Matrix& found, double reach, DType dtype);

/// In the 1-norm.
double condition(const Matrix& a);

/// Of a real matrix.
bool has_positive_determinant(const Matrix& a);

// Relative errors, over one rounding of the result plus n eps times the condition number.
// However ill-conditioned the matrix, an error of a half has a ratio of 30.
double det_ratio(const Matrix& a, Value det, DType dtype);
double slogdet_ratio(const Matrix& a, Value sign, double logabsdet, DType dtype);
double rcond_ratio(const Matrix& a, double rcond, DType dtype);

}  // namespace lanewise::test
