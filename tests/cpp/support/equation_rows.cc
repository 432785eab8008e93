// The square root, the logarithm, and the equations of control.
#include "support/residuals.h"
#include "support/rows.h"

namespace lanewise::test {
namespace {

/// Its eigenvalues are within `radius` of zero, however far from normal its kind is.
Matrix within(double radius, Kind kind, Index n, DType dtype, Random& random) {
  const Matrix a = general_matrix(kind, n, n, dtype, random);
  const Matrix scaled = unit_of(a) * a;
  return n == 0 ? a : radius / norm1(scaled) * scaled;
}

/// In the right half of the plane, and of the kind's size.
Matrices sample_positive(const Recipe& recipe, Kind kind, Random& random) {
  const Index n = recipe.extents.n;
  const Matrix a = Matrix::identity(n) + within(0.6, kind, n, recipe.dtype, random);
  return {rounded(recipe.dtype, scale_of(kind, recipe.dtype) * 0.5 * a)};
}

/// ‖sum‖ over n eps times the norms of the terms.
double cancellation(const Matrices& terms, DType dtype) {
  Matrix total = 0.0 * terms[0];
  double size = 0;
  const double unit = unit_of(terms[0]);
  for (const Matrix& x : terms) total = total + unit * x, size += norm1(unit * x);
  return over(norm1(total), roundings(total, dtype) * size);
}

/// The principal root of a sample is the one whose real part is positive definite.
double ratio_of_sqrtm(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  for (Index i = 0; i < in[0].rows(); ++i) {
    if (!(out[0](i, i).real() > 0)) return kNan;
  }
  return cancellation({out[0] * out[0], -1.0 * in[0]}, recipe.dtype);
}

double ratio_of_logm(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  if (!std::isfinite(norm1(out[0]))) return kNan;
  const double unit = unit_of(in[0]);
  const Matrix a = unit * in[0];
  const Matrix logarithm = out[0] + std::log(unit) * Matrix::identity(a.rows());
  // Rounding x to its type moves exp(x) by eps ‖x‖, relatively.
  return over(norm1(in_double("expm", recipe, {logarithm})[0] - a),
              roundings(a, recipe.dtype) * norm1(a) * (1 + norm1(out[0])));
}

Matrix right_side(const Recipe& recipe, Kind kind, Index cols, Random& random) {
  const double scale = scale_of(kind, recipe.dtype) / 8;
  return rounded(recipe.dtype, uniform_matrix(recipe.extents.n, cols, recipe.dtype, random, scale));
}

Matrix stable(const Recipe& recipe, Kind kind, Index n, Random& random, bool is_discrete = false) {
  const Matrix a = within(0.6, kind, n, recipe.dtype, random);
  return rounded(recipe.dtype, is_discrete ? a : a - Matrix::identity(n));
}

Matrices sample_sylvester(const Recipe& recipe, Kind kind, Random& random) {
  const auto [n, width, rows] = recipe.extents;
  return {stable(recipe, kind, n, random), stable(recipe, kind, width, random),
          right_side(recipe, kind, width, random)};
}

template <bool kDiscrete>
Matrices sample_lyapunov(const Recipe& recipe, Kind kind, Random& random) {
  const Index n = recipe.extents.n;
  return {stable(recipe, kind, n, random, kDiscrete), right_side(recipe, kind, n, random)};
}

/// Near the identity, with NaN above the diagonal.
Matrix weights(Index n, DType dtype, Random& random) {
  const Matrix half = within(0.2, Kind::condition_2, n, dtype, random);
  Matrix a = rounded(dtype, Matrix::identity(n) + half + adjoint(half));
  for (Index i = 0; i < n; ++i) {
    for (Index j = i + 1; j < n; ++j) a(i, j) = kNan;
  }
  return a;
}

Matrix mirrored(Matrix a) {
  for (Index i = 0; i < a.rows(); ++i) {
    a(i, i) = a(i, i).real();
    for (Index j = 0; j < i; ++j) a(j, i) = std::conj(a(i, j));
  }
  return a;
}

template <bool kDiscrete>
Matrices sample_riccati(const Recipe& recipe, Kind kind, Random& random) {
  const auto [n, width, rows] = recipe.extents;
  const double scale = 1 / std::sqrt(static_cast<double>(n + width) + 1);
  return {stable(recipe, kind, n, random, kDiscrete),
          rounded(recipe.dtype, uniform_matrix(n, width, recipe.dtype, random, scale)),
          weights(n, recipe.dtype, random), weights(width, recipe.dtype, random)};
}

/// With a definite q, the stabilising solution is the positive definite one.
template <bool kDiscrete>
double ratio_of_riccati(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  const Matrix &a = in[0], &b = in[1], &x = out[0];
  for (Index i = 0; i < x.rows(); ++i) {
    if (!(x(i, i).real() > 0)) return kNan;
  }
  const Matrix q = mirrored(in[2]), r = mirrored(in[3]);
  const Matrix bx = kDiscrete ? adjoint(b) * x * a : adjoint(b) * x;
  const Matrix cost = adjoint(bx) * inverse_of(kDiscrete ? r + adjoint(b) * x * b : r) * bx;
  return cancellation(
      {q, -1.0 * cost, adjoint(a) * (kDiscrete ? x * a : x), kDiscrete ? -1.0 * x : x * a},
      recipe.dtype);
}

Operation row(const char* name, decltype(Operation::sample) sample,
              decltype(Operation::ratio) ratio) {
  return {.name = name,
          .variants = Variants(1),
          .sample = sample,
          .ratio = ratio,
          .must_be_finite = true,
          .takes_extremes = false,
          .gradient_condition = [](Index) { return 4.0; }};
}

}  // namespace

std::vector<Operation> equation_rows() {
  using In = const Matrices&;
  return {
      row("sqrtm", sample_positive, ratio_of_sqrtm),
      row("logm", sample_positive, ratio_of_logm),
      row("solve_sylvester", sample_sylvester,
          [](const Recipe& recipe, In in, In x) {
            return cancellation({-1.0 * in[2], in[0] * x[0], x[0] * in[1]}, recipe.dtype);
          }),
      row("solve_continuous_lyapunov", sample_lyapunov<false>,
          [](const Recipe& recipe, In in, In x) {
            return cancellation({-1.0 * in[1], in[0] * x[0], x[0] * adjoint(in[0])}, recipe.dtype);
          }),
      row("solve_discrete_lyapunov", sample_lyapunov<true>,
          [](const Recipe& recipe, In in, In x) {
            return cancellation({in[1], in[0] * x[0] * adjoint(in[0]), -1.0 * x[0]}, recipe.dtype);
          }),
      row("solve_continuous_are", sample_riccati<false>, ratio_of_riccati<false>),
      row("solve_discrete_are", sample_riccati<true>, ratio_of_riccati<true>)};
}

}  // namespace lanewise::test
