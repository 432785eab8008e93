#include "support/residuals.h"

#include <algorithm>
#include <numbers>

namespace lanewise::test {
namespace {

double order(const Matrix& a) { return static_cast<double>(std::max(a.rows(), a.cols())); }

/// The relative error that the condition explains. That bound soon passes 1, where it would excuse
/// zero or the wrong sign, so it stops where an error of a half reaches the threshold of 30.
double sensitivity(const Matrix& a, double condition, DType dtype) {
  const double bound = limits(dtype).eps + order(a) * condition * limits(compute_type(dtype)).eps;
  return std::min(0.5 / 30, bound);
}

/// sign * mantissa * 2^exponent.
struct Determinant {
  Value sign = 1;
  double mantissa = 1;
  int exponent = 0;
};

Determinant determinant_of(const Matrix& a) {
  const auto [lu, pivots] = lu_of(a);
  Determinant result;
  for (Index k = 0; k < a.rows(); ++k) {
    const bool swapped = std::lround(pivots(k, 0).real()) != k + 1;
    result.sign *= (swapped ? -lu(k, k) : lu(k, k)) / std::abs(lu(k, k));
    int exponent = 0;
    result.mantissa = std::frexp(result.mantissa * std::abs(lu(k, k)), &exponent);
    result.exponent += exponent;
  }
  return result;
}

}  // namespace

double roundings(const Matrix& a, DType dtype) {
  return (is_half(dtype) ? limits(dtype).eps : 0) + order(a) * limits(compute_type(dtype)).eps;
}

double unit_of(const Matrix& a) {
  constexpr int kNormal = 1020;
  return std::ldexp(1, -std::clamp(std::ilogb(largest_entry(a)), -kNormal, kNormal));
}

double orthogonality_ratio(const Matrix& a, const Matrix& q, DType dtype) {
  return over(norm1(Matrix::identity(q.cols()) - adjoint(q) * q), roundings(a, dtype));
}

double factor_ratio(const Matrix& a, const Matrix& product, DType dtype) {
  return over(over(norm1(product - a), norm1(a)), roundings(a, dtype));
}

double solve_ratio(const Matrix& a, const Matrix& b, const Matrix& x, DType dtype) {
  const Matrix residual = b - a * x;
  const double norm = norm1(a);
  const double allowed = a.rows() > 50 ? roundings(a, dtype) : limits(dtype).eps;
  double worst = 0;
  for (Index j = 0; j < x.cols(); ++j) {
    // Below the normal range, the spacing of numbers stops shrinking.
    const double size = std::max(column_norm(x, j), 2 * limits(dtype).smallest_normal * order(a));
    worst = worse(worst, over(over(column_norm(residual, j), norm), size * allowed));
  }
  return worst;
}

double inverse_ratio(const Matrix& a, const Matrix& x, DType dtype) {
  const Matrix identity = Matrix::identity(a.rows());
  const double allowed = (norm1(a) * norm1(x)) * roundings(a, dtype);
  const double right = over(norm1(identity - a * x), allowed);
  return right < 1 ? right : std::min(right, over(norm1(identity - x * a), allowed));
}

double product_ratio(Value alpha, const Matrix& a, const Matrix& b, const Matrix& add,
                     const Matrix& c, DType dtype) {
  const Matrix bound = std::abs(alpha) * (absolute(a) * absolute(b)) + absolute(add);
  Matrix error = absolute(c - (alpha * (a * b) + add));
  const Limits range = limits(dtype);
  double worst = 0;
  error.for_each([&](Index i, Index j, Value entry) {
    worst = worse(worst, over(entry.real(), range.eps * bound(i, j).real() + range.smallest()));
  });
  return worst;
}

double eigenpair_ratio(const Matrix& a, const Matrix& b, const Matrix& w, const Matrix& v,
                       DType dtype) {
  const double unit = unit_of(a);
  const Matrix bv = b.values().empty() ? v : b * v;
  const Matrix rows = adjoint(bv);
  const Matrix product = bv * (diagonal_matrix((unit * w).values()) * rows);
  return worse(factor_ratio(unit * a, product, dtype),
               factor_ratio(Matrix::identity(a.rows()), rows * v, dtype));
}

double function_ratio(const Matrix& exact, const Matrix& found, double reach, DType dtype) {
  const double inherent = order(exact) * limits(compute_type(dtype)).eps * reach;
  return over(norm1(found - exact), roundings(exact, dtype) * norm1(exact) + inherent);
}

double condition(const Matrix& a) { return a.rows() == 0 ? 1 : norm1(a) * norm1(inverse_of(a)); }

bool has_positive_determinant(const Matrix& a) { return determinant_of(a).sign.real() > 0; }

double det_ratio(const Matrix& a, Value det, DType dtype) {
  const Determinant expected = determinant_of(a);
  const Limits range = limits(dtype);
  const double size = std::ldexp(expected.mantissa, expected.exponent);
  if (size > range.largest && std::isinf(abs1(det))) {
    const bool has_sign = is_complex(dtype) || (det.real() > 0) == (expected.sign.real() > 0);
    return has_sign ? 0 : kNan;
  }
  return std::abs(det - expected.sign * size) /
         (size * sensitivity(a, condition(a), dtype) + range.smallest());
}

double slogdet_ratio(const Matrix& a, Value sign, double logabsdet, DType dtype) {
  const Determinant expected = determinant_of(a);
  const double logarithm = std::log(expected.mantissa) + expected.exponent * std::numbers::ln2;
  const double allowed = sensitivity(a, condition(a), dtype);
  const double eps = limits(dtype).eps;
  const double phase =
      worse(std::abs(sign - expected.sign) / allowed, over(std::abs(std::abs(sign) - 1), eps));
  return worse(phase, std::abs(logabsdet - logarithm) / (allowed + std::abs(logarithm) * eps));
}

double rcond_ratio(const Matrix& a, double rcond, DType dtype) {
  const double exact = condition(a);
  // The condition number overflows on the way to a reciprocal that would be subnormal.
  if (rcond == 0 && exact * limits(compute_type(dtype)).smallest_normal > 1) return 0;
  const double factor = rcond * exact;
  if (a.rows() > 64 && factor >= 1 && factor < 10) return 0;  // an estimate may be too large
  return std::abs(factor - 1) / (sensitivity(a, exact, dtype) + limits(dtype).smallest() * exact);
}

}  // namespace lanewise::test
