// The general eigenproblem, and the Schur decomposition.
#include <algorithm>

#include "support/residuals.h"
#include "support/rows.h"

namespace lanewise::test {
namespace {

/// A benign one has pairs of complex eigenvalues and single real ones by turns. Their real parts
/// are 3 / n apart, and one entry dominates each eigenvector.
Matrices sample_general(const Recipe& recipe, Kind kind, Random& random) {
  const auto& [dtype, flags, extents] = recipe;
  const Index n = extents.n;
  if (kind != Kind::benign) return {general_matrix(kind, n, n, dtype, random)};
  const double gap = 2.0 / std::max<Index>(n, 1);
  Matrix a = uniform_matrix(n, n, dtype, random, 0.1 * gap);
  for (Index i = 0; i < n; ++i) {
    const bool follows = i % 3 == 1;
    a(i, i) += gap * (static_cast<double>(i) - (follows && !is_complex(dtype) ? 1 : 0)) - 0.9;
    if (!follows || is_complex(dtype)) continue;
    a(i - 1, i) += 2;
    a(i, i - 1) -= 0.5;
  }
  return {rounded(dtype, a)};
}

bool ascends(const Matrix& w) {
  return std::ranges::is_sorted(w.values(), {},
                                [](Value x) { return std::pair(x.real(), x.imag()); });
}

/// Whether each eigenpair has its exact conjugate among them, which a real one is itself.
bool is_self_conjugate(const Matrix& w, const Matrix& v) {
  const Matrix mirrored = transpose(adjoint(v));
  for (Index j = 0; j < w.rows(); ++j) {
    bool is_found = false;
    for (Index k = 0; k < w.rows() && !is_found; ++k) {
      is_found = w(k, 0) == std::conj(w(j, 0)) && (w(j, 0).imag() != 0 || k == j) &&
                 column_of(v, k) == column_of(mirrored, j);
    }
    if (!is_found) return false;
  }
  return true;
}

bool is_spectrum(const Matrix& w, const Matrix& v, DType dtype) {
  return ascends(w) && (is_complex(dtype) || is_self_conjugate(w, v));
}

/// The worst column's ‖a v - w v‖ / (n ‖a‖ eps), and its length's distance from 1 over n eps.
double ratio_of_eig(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  const DType dtype = complex_type(recipe.dtype);
  const Matrix& v = out[1];
  if (!is_spectrum(out[0], v, recipe.dtype) || !follows_sign_rule(v, dtype)) return kNan;
  const double unit = unit_of(in[0]);
  const Matrix a = unit * in[0];
  const Matrix residual = a * v - v * diagonal_matrix((unit * out[0]).values());
  double ratio = over(norm1(residual), roundings(a, dtype) * norm1(a) * norm1(v));
  for (Index j = 0; j < v.cols(); ++j) {
    ratio = worse(ratio, over(std::abs(frobenius_norm(column_of(v, j)) - 1), roundings(a, dtype)));
  }
  return ratio;
}

/// Each eigenvalue's error over n ‖a‖ eps times its condition number. That may be infinite, but
/// the first two power sums are always well conditioned.
double ratio_of_eigvals(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  const Index n = in[0].rows();
  if (!is_spectrum(out[0], Matrix(0, n), recipe.dtype)) return kNan;
  const double unit = unit_of(in[0]);
  const Matrix a = unit * in[0];
  const Matrix w = unit * out[0];
  const double rounding = roundings(a, complex_type(recipe.dtype)) * frobenius_norm(a);
  const Matrices exact = in_double("eig", recipe, {a});
  const Matrix left = transpose(inverse_of(exact[1]));
  const Matrix square = a * a;
  Value sum = 0, squares = 0;
  double ratio = 0;
  for (Index j = 0; j < n; ++j) {
    sum += w(j, 0) - a(j, j);
    squares += w(j, 0) * w(j, 0) - square(j, j);
    double distance = kInfinity;
    for (const Value x : w.values()) distance = std::min(distance, std::abs(x - exact[0](j, 0)));
    const double condition = frobenius_norm(column_of(left, j));
    if (std::isfinite(condition)) ratio = worse(ratio, over(distance, rounding * condition));
  }
  return worse(ratio, worse(over(std::abs(sum), rounding),
                            over(std::abs(squares), 2 * rounding * frobenius_norm(a))));
}

/// Triangular, but if it is real for blocks [p q; r p] with q r < 0, unless q has underflowed.
bool is_standard_form(const Matrix& t, bool is_real) {
  for (Index i = 1; i < t.rows(); ++i) {
    for (Index j = 0; j + 1 < i; ++j) {
      if (t(i, j) != 0.0) return false;
    }
    if (t(i, i - 1) == 0.0) continue;
    if (!is_real || t(i, i) != t(i - 1, i - 1) || (i > 1 && t(i - 1, i - 2) != 0.0) ||
        std::copysign(1.0, t(i, i - 1).real()) * t(i - 1, i).real() > 0) {
      return false;
    }
  }
  return true;
}

double ratio_of_schur(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  const bool is_real = recipe.flags.output == SchurOutput::real && !is_complex(recipe.dtype);
  const DType dtype = is_real ? recipe.dtype : complex_type(recipe.dtype);
  if (!is_standard_form(out[0], is_real)) return kNan;
  const double unit = unit_of(in[0]);
  const Matrix& z = out[1];
  return worse(factor_ratio(unit * in[0], z * ((unit * out[0]) * adjoint(z)), dtype),
               orthogonality_ratio(in[0], z, dtype));
}

Operation general_row(const char* name, decltype(Operation::ratio) ratio,
                      Variants variants = Variants(1)) {
  return {.name = name,
          .variants = std::move(variants),
          .sample = sample_general,
          .ratio = ratio,
          .must_be_finite = true,
          // As for `eigh`: the norm over the gap.
          .gradient_condition = [](Index n) { return std::max(1.0, 1.5 * n); }};
}

}  // namespace

std::vector<Operation> schur_rows() {
  return {
      general_row("eig", ratio_of_eig), general_row("eigvals", ratio_of_eigvals),
      general_row("schur", ratio_of_schur,
                  each(&Flags::output, {SchurOutput::real, SchurOutput::complex}, Variants(1)))};
}

}  // namespace lanewise::test
