// Hermitian eigenproblems, and functions of Hermitian matrices.
#include <algorithm>

#include "support/problem.h"
#include "support/residuals.h"
#include "support/rows.h"

namespace lanewise::test {
namespace {

/// A benign one is so near a multiple of the identity that it keeps the eigenvalues apart.
Matrix sample_b(Kind kind, Index n, DType dtype, Random& random) {
  if (kind != Kind::benign) return positive_definite_matrix(Kind::condition_2, n, dtype, random);
  const Matrix noise = uniform_matrix(n, n, dtype, random, 0.2 / std::max<Index>(n, 1));
  return rounded(dtype,
                 hermitian(with_diagonal(noise, 1.1 + 0.2 * random.real()), Triangle::lower));
}

Matrices sample_pencil(const Recipe& recipe, Kind kind, Random& random) {
  const auto& [dtype, flags, extents] = recipe;
  Matrices in = {hermitian_matrix(kind, extents.n, dtype, random)};
  if (flags.generalised) in.push_back(sample_b(kind, extents.n, dtype, random));
  for (Matrix& x : in) x = with_nan_where_unread(x, recipe);
  return in;
}

bool ascends(const Matrix& w) {
  return std::ranges::is_sorted(w.values(), {}, [](Value x) { return x.real(); });
}

double ratio_of_eigh(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  const auto& [dtype, flags, extents] = recipe;
  if (!ascends(out[0]) || !follows_sign_rule(out[1], dtype)) return kNan;
  const Matrix b = flags.generalised ? hermitian(in[1], flags.triangle) : Matrix();
  return eigenpair_ratio(hermitian(in[0], flags.triangle), b, out[0], out[1], dtype);
}

Operation eigh_row() {
  return {.name = "eigh",
          .variants = each_triangle(each(&Flags::generalised)),
          .sample = sample_pencil,
          .ratio = ratio_of_eigh,
          .must_be_finite = true,
          // The norm over the gap, and no n eigenvalues are further apart.
          .gradient_condition = [](Index n) { return std::max(1.0, n / 2.0); }};
}

Eigenpairs<Matrix> eigenpairs_of(const Recipe& recipe, const Matrices& in) {
  const Matrices pairs = in_double("eigh", recipe, in);
  return {pairs[0], pairs[1]};
}

Operation eigvalsh_row() {
  Operation row = eigh_row();
  row.name = "eigvalsh";
  row.ratio = [](const Recipe& r, const Matrices& in, const Matrices& out) {
    if (!ascends(out[0])) return kNan;
    return factor_ratio(transpose(eigenpairs_of(r, in).eigenvalues), transpose(out[0]), r.dtype);
  };
  return row;
}

/// Positive definite, and not so near to singular that rounding could leave a function's domain.
/// Its powers up to `degree` are as near the ends of the range as the kind asks.
Matrices sample_positive(const Recipe& recipe, Kind kind, Random& random, double degree = 1) {
  const double scale = std::pow(scale_of(kind, recipe.dtype), 1 / std::max(degree, 1.0));
  if (kind == Kind::condition_worst) kind = Kind::condition_root;
  if (kind > Kind::condition_worst) kind = Kind::condition_2;
  const Matrix a = scale * positive_definite_matrix(kind, recipe.extents.n, recipe.dtype, random);
  return {with_nan_where_unread(rounded(recipe.dtype, a), recipe)};
}

/// Indefinite, and shifted so that its exponential has the scale of the kind.
Matrices sample_exponent(const Recipe& recipe, Kind kind, Random& random) {
  const auto& [dtype, flags, extents] = recipe;
  Matrix a = hermitian_matrix(kind, extents.n, dtype, random);
  if (kind != Kind::benign && norm1(a) > 0) a = (1 / norm1(a)) * (4 * a);
  a = a + std::log(scale_of(kind, dtype)) * Matrix::identity(extents.n);
  return {with_nan_where_unread(rounded(dtype, a), recipe)};
}

/// `f` gives the function's value at an eigenvalue, and its slope there.
template <class Function>
double ratio_of_function(const Recipe& recipe, const Matrices& in, const Matrices& out,
                         Function f) {
  if (out[0] != adjoint(out[0])) return kNan;
  auto [w, v] = eigenpairs_of(recipe, in);
  const double norm = largest_entry(w);
  double reach = 0;
  w.for_each([&](Index, Index, Value& entry) {
    const auto [value, slope] = f(entry.real());
    reach = worse(reach, norm * std::abs(slope));
    entry = value;
  });
  const Matrix exact = v * (diagonal_matrix(w.values()) * adjoint(v));
  return std::isfinite(reach) ? function_ratio(exact, out[0], reach, recipe.dtype) : kNan;
}

/// A singular matrix is outside some of their domains, but rounding decides, so the suites leave
/// that to hermitian_functions_test.cc.
Operation function_row(const char* name, decltype(Operation::sample) sample,
                       decltype(Operation::ratio) ratio) {
  return {
      .name = name,
      .variants = each_triangle(),
      .sample = sample,
      .ratio = ratio,
      .must_be_finite = true,
      .takes_extremes = false,  // its domain may even hang on their rounding errors
      // It goes into the basis of eigenvectors and back, and each way is as inexact as they are.
      .gradient_condition = [](Index) { return 2.0; }};
}

Operation powmh_row() {
  Operation row = function_row(
      "powmh",
      [](const Recipe& r, Kind kind, Random& random) {
        return sample_positive(r, kind, random, std::abs(r.flags.power) + 1);  // for the slope
      },
      [](const Recipe& r, const Matrices& in, const Matrices& out) {
        return ratio_of_function(r, in, out, [p = r.flags.power](double w) {
          return std::pair(std::pow(w, p), p * std::pow(w, p - 1));
        });
      });
  row.variants = each(&Flags::power, {0.75, -1.5, 2.0}, row.variants);
  return row;
}

Operation logmh_row() {
  return function_row(
      "logmh",
      [](const Recipe& r, Kind kind, Random& random) { return sample_positive(r, kind, random); },
      [](const Recipe& r, const Matrices& in, const Matrices& out) {
        return ratio_of_function(r, in, out,
                                 [](double w) { return std::pair(std::log(w), 1 / w); });
      });
}

Operation expmh_row() {
  return function_row(
      "expmh", sample_exponent, [](const Recipe& r, const Matrices& in, const Matrices& out) {
        return ratio_of_function(r, in, out,
                                 [](double w) { return std::pair(std::exp(w), std::exp(w)); });
      });
}

Operation sqrtmh_row() {
  return function_row(
      "sqrtmh", logmh_row().sample, [](const Recipe& r, const Matrices& in, const Matrices& out) {
        return ratio_of_function(
            r, in, out, [](double w) { return std::pair(std::sqrt(w), 0.5 / std::sqrt(w)); });
      });
}

}  // namespace

bool follows_sign_rule(const Matrix& v, DType dtype) {
  const double slack = is_complex(dtype) || is_half(dtype) ? 8 * limits(dtype).eps : 0;
  const Matrix sizes = absolute(v);
  for (Index j = 0; j < v.cols(); ++j) {
    Index first = 0;
    double positive = 0;
    for (Index i = 0; i < v.rows(); ++i) {
      if (sizes(i, j).real() > sizes(first, j).real()) first = i;
      if (v(i, j).imag() == 0) positive = std::max(positive, v(i, j).real());
    }
    if (slack == 0 ? v(first, j).real() < 0 : positive < (1 - slack) * sizes(first, j).real()) {
      return false;
    }
  }
  return true;
}

Matrices in_double(std::string_view name, const Recipe& recipe, const Matrices& in) {
  const DType wide = is_complex(recipe.dtype) ? DType::complex128 : DType::float64;
  std::vector<Matrices> inputs;
  for (const Matrix& input : in) inputs.emplace_back(1, input);
  const Problem problem = Problem::given(name, {wide, recipe.flags, recipe.extents}, inputs);
  return run(default_backend(), problem).at(0);
}

std::vector<Operation> eigen_rows() {
  return {eigh_row(), eigvalsh_row(), powmh_row(), logmh_row(), expmh_row(), sqrtmh_row()};
}

}  // namespace lanewise::test
