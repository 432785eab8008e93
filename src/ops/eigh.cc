#include "ops/common/eigen.h"

namespace lanewise {

constinit const Operation ops::eigh{
    .name = "eigh",
    .inputs = kPencil,
    .results = {kEigenvalues, {"eigenvectors", "nn"}},
    .flags = "upper",
    .failure = always<not_diagonalised>,
    .run =
        [](const Call& call, const Job& job) {
          if (job.inputs[1]) return replay_body(call, eigh, job);
          call.run(EighTask{read_below(job.inputs[0], job.flags), job.results[0], job.results[1],
                            job.status});
        },
    .body = [](const Values& x, const Flags& flags) -> Values {
      const auto [l, a] = reduced(x, flags);
      const Values pairs = eigh({a});
      return {pairs[0], signs(solve_triangular({l, pairs[1]}, {.trans = Trans::adjoint}))[0]};
    },
    .rule = [](const Point& at, const Values& d) -> Values {
      const Value& v = at.results[1];
      const Values tangents = mode_tangents(at, v, d);
      const Value dv = v * tangents[1];
      return {tangents[0], dv - multiply(v, gained_phases(v, dv))};
    },
    .backward =
        [](const Call& call, const Pullback& x, const Flags&) {
          return x.results[0] && x.results[1] && x.gradients[0] && !x.gradients[1] &&
                 call.try_run(EighVjpTask{x.results[0], x.results[1], x.cotangents[0],
                                          x.cotangents[1], x.gradients[0]});
        },
};

Eigenpairs<Shape> eigh_shape(const Shape& a, const EighOptions& options) {
  const auto shapes = infer(ops::eigh, {&a, shape_if_present(options.b)});
  return {shapes[0], shapes[1]};
}

void eigh(const ConstView& a, const View& eigenvalues, const View& eigenvectors,
          const EighOptions& options, const Context& context) {
  execute(ops::eigh, {a, options.b}, {eigenvalues, eigenvectors}, options, context);
}

Eigenpairs<Array> eigh(const ConstView& a, const EighOptions& options, const Context& context) {
  const auto pairs = evaluate(ops::eigh, {a, options.b}, options, context);
  return {pairs[0], pairs[1]};
}

void eigh_vjp(const ConstView& a, const Eigenpairs<ConstView>& results,
              const Eigenpairs<ConstView>& g, const SystemGradients& gradients,
              const EighOptions& options, const Context& context) {
  pull_back(ops::eigh,
            {{a, options.b},
             {results.eigenvalues, results.eigenvectors},
             {g.eigenvalues, g.eigenvectors},
             {gradients.a, gradients.b}},
            options, context);
}

}  // namespace lanewise
