#include "support/residuals.h"
#include "support/rows.h"

namespace lanewise::test {
namespace {

Variants each_side() { return each(&Flags::left, each(&Flags::vector)); }

Matrices with_b(Matrices in, const Recipe& recipe, Kind kind, Random& random) {
  const auto& [dtype, flags, extents] = recipe;
  Index rows = extents.n;
  Index cols = flags.vector ? 1 : extents.width;
  if (!flags.left) std::swap(rows, cols);
  in.push_back(uniform_matrix(rows, cols, dtype, random, scale_of(kind, dtype)));
  return in;
}

/// For the matrix `a` that the inputs before b stand for.
double ratio_for(const Matrix& a, const Recipe& recipe, const Matrices& in, const Matrices& out) {
  const Matrix system = op(recipe.flags.trans, a);
  if (recipe.flags.left) return solve_ratio(system, in.back(), out[0], recipe.dtype);
  return solve_ratio(transpose(system), transpose(in.back()), transpose(out[0]), recipe.dtype);
}

Matrix sample_general(const Recipe& recipe, Kind kind, Random& random) {
  return general_matrix(kind, recipe.extents.n, recipe.extents.n, recipe.dtype, random);
}

/// A factor of a general matrix, since a random triangle's condition grows exponentially.
Matrices sample_triangular(const Recipe& recipe, Kind kind, Random& random) {
  const Matrix lu = factored(sample_general(recipe, kind, random), recipe.dtype).front();
  const bool unit = recipe.flags.unit_diagonal;
  const Matrix a = unit == (recipe.flags.triangle == Triangle::lower) ? lu : transpose(lu);
  return with_b({triangle_of(unit ? with_diagonal(a, kNan) : a, recipe.flags.triangle, kNan)},
                recipe, kind, random);
}

Matrices sample_cholesky_factor(const Recipe& recipe, Kind kind, Random& random) {
  const Matrix a = positive_definite_matrix(kind, recipe.extents.n, recipe.dtype, random);
  const Matrix l = triangle_of(rounded(recipe.dtype, cholesky_of(a)), Triangle::lower, kNan);
  return with_b({recipe.flags.triangle == Triangle::lower ? l : adjoint(l)}, recipe, kind, random);
}

Operation solve_row() {
  return {.name = "solve",
          .variants = each_assumption(each(&Flags::trans, each_side())),
          .sample =
              [](const Recipe& r, Kind kind, Random& random) {
                return with_b(sample_square(r, kind, random), r, kind, random);
              },
          .ratio = [](const Recipe& r, const Matrices& in,
                      const Matrices& out) { return ratio_for(as_assumed(r, in[0]), r, in, out); },
          .singularity = always_fails};
}

Operation solve_triangular_row() {
  return {.name = "solve_triangular",
          .variants = each_triangle(each(&Flags::unit_diagonal, each(&Flags::trans, each_side()))),
          .sample = sample_triangular,
          .ratio =
              [](const Recipe& r, const Matrices& in, const Matrices& out) {
                const Matrix a = triangle_of(in[0], r.flags.triangle);
                return ratio_for(r.flags.unit_diagonal ? with_diagonal(a, 1) : a, r, in, out);
              },
          .singularity =
              [](const Flags& f) {
                return f.unit_diagonal ? Singularity::no_effect : Singularity::fails;
              }};
}

Operation lu_solve_row() {
  return {.name = "lu_solve",
          .variants = each(&Flags::trans, each_side()),
          .sample =
              [](const Recipe& r, Kind kind, Random& random) {
                return with_b(factored(sample_general(r, kind, random), r.dtype), r, kind, random);
              },
          .ratio =
              [](const Recipe& r, const Matrices& in, const Matrices& out) {
                return ratio_for(product_of(unpacked(in[0], in[1])), r, in, out);
              },
          .singularity = always_fails};
}

Operation cholesky_solve_row() {
  return {.name = "cholesky_solve",
          .variants = each_triangle(each_side()),
          .sample = sample_cholesky_factor,
          .ratio =
              [](const Recipe& r, const Matrices& in, const Matrices& out) {
                const Matrix factor = triangle_of(in[0], r.flags.triangle);
                const Matrix l = r.flags.triangle == Triangle::lower ? factor : adjoint(factor);
                return ratio_for(l * adjoint(l), r, in, out);
              },
          .singularity = always_fails};
}

}  // namespace

std::vector<Operation> solver_rows() {
  return {solve_row(), solve_triangular_row(), lu_solve_row(), cholesky_solve_row()};
}

}  // namespace lanewise::test
