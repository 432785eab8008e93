#include "ops/common/eigen.h"

namespace lanewise {

constinit const Operation ops::eigvalsh{
    .name = "eigvalsh",
    .inputs = kPencil,
    .results = {kEigenvalues},
    .flags = "upper",
    .failure = always<not_diagonalised>,
    .run =
        [](const Call& call, const Job& job) {
          if (job.inputs[1]) return replay_body(call, eigvalsh, job);
          call.run(EigvalshTask{read_below(job.inputs[0], job.flags), job.results[0], job.status});
        },
    .body = [](const Values& x, const Flags& flags) { return eigvalsh({reduced(x, flags).a}); },
    // Ties are those of the values that the user saw.
    .rule = [](const Point& at, const Values& d) -> Values {
      return {mode_tangents(at, eigh(at.inputs, at.flags())[1], d)[0]};
    },
};

Shape eigvalsh_shape(const Shape& a, const EighOptions& options) {
  return infer(ops::eigvalsh, {&a, shape_if_present(options.b)})[0];
}

void eigvalsh(const ConstView& a, const View& eigenvalues, const EighOptions& options,
              const Context& context) {
  execute(ops::eigvalsh, {a, options.b}, {eigenvalues}, options, context);
}

Array eigvalsh(const ConstView& a, const EighOptions& options, const Context& context) {
  return evaluate(ops::eigvalsh, {a, options.b}, options, context)[0];
}

void eigvalsh_vjp(const ConstView& a, const ConstView& eigenvalues, const ConstView& g,
                  const SystemGradients& gradients, const EighOptions& options,
                  const Context& context) {
  pull_back(ops::eigvalsh, {{a, options.b}, {eigenvalues}, {g}, {gradients.a, gradients.b}},
            options, context);
}

}  // namespace lanewise
