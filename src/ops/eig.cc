#include "ops/common/eigen_tangents.h"

namespace lanewise {

constinit const Operation ops::eig{
    .name = "eig",
    .inputs = {{"a", "nn"}},
    .results = {kComplexEigenvalues, {"eigenvectors", "nn", Type::complex}},
    .failure = always<not_diagonalised>,
    .run = run_eig,
    .rule = [](const Point& at, const Values& d) -> Values {
      const EigenTangents tangents(at, at.results, d[0]);
      return {tangents.of_values(), tangents.of_vectors()};
    },
};

Eigenpairs<Shape> eig_shape(const Shape& a) {
  const auto shapes = infer(ops::eig, {&a});
  return {shapes[0], shapes[1]};
}

void eig(const ConstView& a, const View& eigenvalues, const View& eigenvectors,
         const EigOptions& options, const Context& context) {
  execute(ops::eig, {a}, {eigenvalues, eigenvectors}, options, context);
}

Eigenpairs<Array> eig(const ConstView& a, const EigOptions& options, const Context& context) {
  const auto pairs = evaluate(ops::eig, {a}, options, context);
  return {pairs[0], pairs[1]};
}

void eig_vjp(const ConstView& a, const Eigenpairs<ConstView>& results,
             const Eigenpairs<ConstView>& g, const View& ga, const Context& context) {
  pull_back(
      ops::eig,
      {{a}, {results.eigenvalues, results.eigenvectors}, {g.eigenvalues, g.eigenvectors}, {ga}}, {},
      context);
}

}  // namespace lanewise
