#include "support/residuals.h"
#include "support/rows.h"

namespace lanewise::test {
namespace {

Matrices sample_product(const Recipe& recipe, Kind kind, Random& random, Index width) {
  const auto& [dtype, flags, extents] = recipe;
  const double scale = scale_of(kind, dtype);
  Matrices in = {op(flags.trans, uniform_matrix(extents.rows, extents.n, dtype, random, scale)),
                 op(flags.trans_b, uniform_matrix(extents.n, width, dtype, random))};
  if (flags.add) in.push_back(uniform_matrix(extents.rows, width, dtype, random, scale));
  return in;
}

double ratio_of_product(const Recipe& recipe, const Matrices& in, const Matrices& out) {
  const Flags& flags = recipe.flags;
  return product_ratio(
      alpha_of(flags, recipe.dtype), op(flags.trans, in[0]), op(flags.trans_b, in[1]),
      flags.add ? in[2] : Matrix(out[0].rows(), out[0].cols()), out[0], recipe.dtype);
}

Operation matmul_row() {
  return {.name = "matmul",
          .variants =
              each(&Flags::trans, each(&Flags::trans_b, each(&Flags::add, each(&Flags::scaled)))),
          .sample = [](const Recipe& r, Kind kind,
                       Random& random) { return sample_product(r, kind, random, r.extents.width); },
          .ratio = ratio_of_product,
          .threshold = 16};
}

Operation matvec_row() {
  return {.name = "matvec",
          .variants = each(&Flags::trans, each(&Flags::add, each(&Flags::scaled))),
          .sample = [](const Recipe& r, Kind kind,
                       Random& random) { return sample_product(r, kind, random, 1); },
          .ratio = ratio_of_product,
          .threshold = 16};
}

}  // namespace

std::vector<Operation> product_rows() { return {matmul_row(), matvec_row()}; }

}  // namespace lanewise::test
