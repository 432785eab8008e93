#include "ops/common/system.h"

namespace lanewise {

constinit const Operation ops::cholesky_solve{
    .name = "cholesky_solve",
    .inputs = {{.name = "factor", .core = "nn", .structure = triangular}, kRightHandSide},
    .results = {kSolution},
    .flags = "upper left vector",
    .failure = always<zero_diagonal>,
    .run =
        [](const Call& call, const Job& job) {
          const ConstView l = is_upper(job.flags) ? job.inputs[0].adjoint() : job.inputs[0];
          run_solver(call, {.form = SolveTask::Form::cholesky, .a = l}, job.inputs[1], job);
        },
    .body = [](const Values& x, const Flags& flags) -> Values {
      const Value l = is_upper(flags) ? x[0].adjoint() : x[0];
      const Flags of_l{.left = flags.left};
      const Flags of_adjoint{.trans = Trans::adjoint, .left = flags.left};
      if (flags.left) return {over_triangle(l, over_triangle(l, x[1], of_l), of_adjoint)};
      return {over_triangle(l, over_triangle(l, x[1], of_adjoint), of_l)};
    },
    .linear = 2,
    .transpose = transpose_solver,
    .backward =
        [](const Call& call, const Pullback& x, const Flags& flags) {
          const bool upper = is_upper(flags);
          return try_factored_backward(
              call,
              {.form = SolveTask::Form::cholesky, .a = upper ? x.inputs[0].adjoint() : x.inputs[0]},
              x, upper ? x.gradients[0].transposed() : x.gradients[0], flags);
        },
};

Shape cholesky_solve_shape(const Shape& factor, const Shape& b,
                           const CholeskySolveOptions& options) {
  return infer(ops::cholesky_solve, {&factor, &b}, options)[0];
}

void cholesky_solve(const ConstView& factor, const ConstView& b, const View& x,
                    const CholeskySolveOptions& options, const Context& context) {
  execute(ops::cholesky_solve, {factor, b}, {x}, options, context);
}

Array cholesky_solve(const ConstView& factor, const ConstView& b,
                     const CholeskySolveOptions& options, const Context& context) {
  return evaluate(ops::cholesky_solve, {factor, b}, options, context)[0];
}

void cholesky_solve_vjp(const ConstView& factor, const ConstView& b, const ConstView& g,
                        const SystemGradients& gradients, const CholeskySolveOptions& options,
                        const Context& context) {
  pull_back(ops::cholesky_solve, {{factor, b}, {}, {g}, {gradients.a, gradients.b}}, options,
            context);
}

}  // namespace lanewise
