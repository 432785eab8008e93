#include "ops/common/eigen_tangents.h"

namespace lanewise {

constinit const Operation ops::eigvals{
    .name = "eigvals",
    .inputs = {{"a", "nn"}},
    .results = {kComplexEigenvalues},
    .failure = always<not_diagonalised>,
    .run = run_eig,
    .rule = [](const Point& at, const Values& d) -> Values {
      const EigenTangents tangents(at, eig(at.inputs), d[0]);
      return {tangents.permutation_to(at.results[0]) * tangents.of_values()};
    },
};

Shape eigvals_shape(const Shape& a) { return infer(ops::eigvals, {&a})[0]; }

void eigvals(const ConstView& a, const View& eigenvalues, const EigOptions& options,
             const Context& context) {
  execute(ops::eigvals, {a}, {eigenvalues}, options, context);
}

Array eigvals(const ConstView& a, const EigOptions& options, const Context& context) {
  return evaluate(ops::eigvals, {a}, options, context)[0];
}

void eigvals_vjp(const ConstView& a, const ConstView& eigenvalues, const ConstView& g,
                 const View& ga, const Context& context) {
  pull_back(ops::eigvals, {{a}, {eigenvalues}, {g}, {ga}}, {}, context);
}

}  // namespace lanewise
