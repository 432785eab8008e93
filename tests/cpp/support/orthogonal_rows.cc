// QR, the SVD and the polar decomposition.
#include <algorithm>

#include "support/residuals.h"
#include "support/rows.h"

namespace lanewise::test {
namespace {

bool rotates(const Recipe& recipe) { return recipe.flags.rotation && !is_complex(recipe.dtype); }

Matrices sample_rectangle(const Recipe& recipe, Kind kind, Random& random) {
  const auto& [dtype, flags, extents] = recipe;
  return {
      separated_matrix(kind, flags.rotation ? extents.n : extents.rows, extents.n, dtype, random)};
}

double ratio_of_qr(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  const double unit = unit_of(in[0]);
  const Matrix a = unit * in[0];
  const Matrix r = unit * out[1];
  if (r != triangle_of(r, Triangle::upper)) return kNan;
  for (Index i = 0; i < std::min(r.rows(), r.cols()); ++i) {
    if (r(i, i) != std::abs(r(i, i))) return kNan;
  }
  if (recipe.flags.mode != QrMode::r) {
    return worse(factor_ratio(a, out[0] * r, recipe.dtype),
                 orthogonality_ratio(a, out[0], recipe.dtype));
  }
  const Matrix gram = adjoint(a) * a;
  return over(norm1(gram - adjoint(r) * r), norm1(gram) * roundings(a, recipe.dtype));
}

/// With `rotation`, the last may be negative.
bool descends(Matrix s, const Recipe& recipe) {
  if (s.rows() == 0) return true;
  Value& last = s(s.rows() - 1, 0);
  if (rotates(recipe)) last = std::abs(last);
  return last.real() >= 0 &&
         std::ranges::is_sorted(s.values(), std::greater(), [](Value x) { return x.real(); });
}

double ratio_of_svd(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  const Matrix& a = in[0];
  const Matrix& u = out[0];
  const Matrix v = adjoint(out[2]);
  const Index k = out[1].rows();
  const Index signed_vectors = rotates(recipe) ? std::max<Index>(k - 1, 0) : v.cols();
  if (!descends(out[1], recipe) ||
      !follows_sign_rule(leading(v, v.rows(), signed_vectors), recipe.dtype))
    return kNan;
  if (rotates(recipe) && !(has_positive_determinant(u) && has_positive_determinant(v))) return kNan;
  const double unit = unit_of(a);
  const Matrix product = leading(u, a.rows(), k) *
                         (diagonal_matrix((unit * out[1]).values()) * leading(out[2], k, a.cols()));
  return worse(
      factor_ratio(unit * a, product, recipe.dtype),
      worse(orthogonality_ratio(a, u, recipe.dtype), orthogonality_ratio(a, v, recipe.dtype)));
}

double ratio_of_svdvals(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  if (!descends(out[0], recipe)) return kNan;
  const Matrix s = in_double("svd", recipe, in)[1];
  return over(over(largest_entry(out[0] - s), largest_entry(s)), roundings(in[0], recipe.dtype));
}

double ratio_of_polar(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  const double unit = unit_of(in[0]);
  const Matrix a = unit * in[0];
  const Matrix& u = out[0];
  const Matrix p = unit * out[1];
  if (p != adjoint(p) || (rotates(recipe) && !has_positive_determinant(u))) return kNan;
  // p has the singular values, and zeros, for its eigenvalues.
  const Matrix s = in_double("svd", recipe, {a})[1];
  Matrix error = in_double("eigvalsh", recipe, {-1 * p})[0];
  for (Index i = 0; i < s.rows(); ++i) error(i, 0) += s(i, 0);
  return worse(worse(factor_ratio(a, u * p, recipe.dtype),
                     orthogonality_ratio(a, u.rows() < u.cols() ? adjoint(u) : u, recipe.dtype)),
               over(largest_entry(error), largest_entry(s) * roundings(a, recipe.dtype)));
}

Operation row(const char* name, const Variants& variants, decltype(Operation::ratio) ratio) {
  return {.name = name,
          .variants = variants,
          .sample = sample_rectangle,
          .ratio = ratio,
          .must_be_finite = true};
}

/// The norm over the gap.
Operation with_vectors(Operation operation) {
  operation.gradient_condition = [](Index n) { return std::max(2.0, 1.5 * n); };
  return operation;
}

}  // namespace

std::vector<Operation> orthogonal_rows() {
  return {row("qr", each(&Flags::mode, {QrMode::reduced, QrMode::complete, QrMode::r}, Variants(1)),
              ratio_of_qr),
          with_vectors(row("svd", {{}, {.full_matrices = true}, {.rotation = true}}, ratio_of_svd)),
          with_vectors(row("svdvals", Variants(1), ratio_of_svdvals)),
          with_vectors(row("polar", each(&Flags::rotation), ratio_of_polar))};
}

}  // namespace lanewise::test
