// Factorisations, and the other functions of one matrix.
#include <numbers>

#include "support/residuals.h"
#include "support/rows.h"

namespace lanewise::test {
namespace {

Matrix sample_hermitian(const Recipe& recipe, Kind kind, Random& random) {
  return with_nan_where_unread(
      positive_definite_matrix(kind, recipe.extents.n, recipe.dtype, random), recipe);
}

Singularity zero_unless_assumed(const Flags& flags) {
  return flags.assume == Assume::general ? Singularity::gives_zero : Singularity::fails;
}

Operation inv_row() {
  return {.name = "inv",
          .variants = each_assumption(),
          .sample = sample_square,
          .ratio =
              [](const Recipe& r, const Matrices& in, const Matrices& out) {
                return inverse_ratio(as_assumed(r, in[0]), out[0], r.dtype);
              },
          .singularity = always_fails};
}

Operation cholesky_row() {
  return {.name = "cholesky",
          .variants = each_triangle(),
          .sample = [](const Recipe& r, Kind kind, Random& random) -> Matrices {
            return {sample_hermitian(r, kind, random)};
          },
          .ratio =
              [](const Recipe& r, const Matrices& in, const Matrices& out) {
                const Matrix l = r.flags.triangle == Triangle::lower ? out[0] : adjoint(out[0]);
                bool well_formed = l == triangle_of(l, Triangle::lower);
                for (Index i = 0; i < l.rows(); ++i) well_formed &= l(i, i) == std::abs(l(i, i));
                if (!well_formed) return kNan;
                return factor_ratio(hermitian(in[0], r.flags.triangle), l * adjoint(l), r.dtype);
              },
          .singularity = always_fails};
}

Operation det_row() {
  return {.name = "det",
          .variants = each_assumption(),
          .sample = sample_square,
          .ratio =
              [](const Recipe& r, const Matrices& in, const Matrices& out) {
                return det_ratio(as_assumed(r, in[0]), out[0](0, 0), r.dtype);
              },
          .singularity = zero_unless_assumed};
}

Operation slogdet_row() {
  return {.name = "slogdet",
          .variants = each_assumption(),
          .sample = sample_square,
          .ratio =
              [](const Recipe& r, const Matrices& in, const Matrices& out) {
                return slogdet_ratio(as_assumed(r, in[0]), out[0](0, 0), out[1](0, 0).real(),
                                     r.dtype);
              },
          .singularity = zero_unless_assumed};
}

Operation rcond_row() {
  return {
      .name = "rcond",
      .variants = Variants(1),
      .sample = sample_square,
      .ratio = [](const Recipe& r, const Matrices& in,
                  const Matrices& out) { return rcond_ratio(in[0], out[0](0, 0).real(), r.dtype); },
      .singularity = zero_unless_assumed};
}

Matrix sample_rectangular(const Recipe& recipe, Kind kind, Random& random) {
  return general_matrix(kind, recipe.extents.rows, recipe.extents.n, recipe.dtype, random);
}

double ratio_of_lu(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  for (Index k = 0; k < out[1].rows(); ++k) {
    const Index row = std::lround(out[1](k, 0).real());
    if (row <= k || row > (recipe.flags.pivot ? in[0].rows() : k + 1)) return kNan;
  }
  const auto parts = unpacked(out[0], out[1]);
  // Pivoting on |re| + |im| bounds the modulus of a multiplier by the root of 2.
  const double bound = is_complex(recipe.dtype) ? std::numbers::sqrt2 : 1;
  const double slack = 1 + 8 * limits(recipe.dtype).eps;
  if (recipe.flags.pivot && largest_entry(absolute(parts.l)) > bound * slack) return kNan;
  return factor_ratio(in[0], product_of(parts), recipe.dtype);
}

Operation lu_factor_row() {
  return {.name = "lu_factor",
          .variants = each(&Flags::pivot),
          .sample = [](const Recipe& r, Kind kind, Random& random) -> Matrices {
            const Matrix a = sample_rectangular(r, kind, random);
            if (r.flags.pivot) return {a};
            const auto [lu, pivots] = lu_of(a);
            return {transpose(unpacked(lu, pivots).p) * a};
          },
          .ratio = ratio_of_lu,
          .singularity =
              [](const Flags& f) { return f.pivot ? Singularity::reported : Singularity::fails; }};
}

Operation lu_unpack_row() {
  return {.name = "lu_unpack",
          .variants = Variants(1),
          .sample =
              [](const Recipe& r, Kind kind, Random& random) {
                return factored(sample_rectangular(r, kind, random), r.dtype);
              },
          .ratio =
              [](const Recipe&, const Matrices& in, const Matrices& out) {
                const auto [p, l, u] = unpacked(in[0], in[1]);
                return out == Matrices{p, l, u} ? 0 : kNan;
              }};
}

}  // namespace

Matrix with_nan_where_unread(Matrix a, const Recipe& recipe) {
  for (Index i = 0; i < a.rows() && is_complex(recipe.dtype); ++i) a(i, i).imag(kNan);
  return triangle_of(std::move(a), recipe.flags.triangle, kNan);
}

Matrices sample_square(const Recipe& recipe, Kind kind, Random& random) {
  if (recipe.flags.assume != Assume::general) return {sample_hermitian(recipe, kind, random)};
  return {general_matrix(kind, recipe.extents.n, recipe.extents.n, recipe.dtype, random)};
}

Matrix as_assumed(const Recipe& recipe, const Matrix& a) {
  return recipe.flags.assume == Assume::general ? a : hermitian(a, Triangle::lower);
}

Matrices factored(const Matrix& a, DType dtype) {
  const auto [lu, pivots] = lu_of(a);
  return {rounded(dtype, lu), pivots};
}

std::vector<Operation> factor_rows() {
  return {inv_row(),   cholesky_row(),  det_row(),      slogdet_row(),
          rcond_row(), lu_factor_row(), lu_unpack_row()};
}

}  // namespace lanewise::test
