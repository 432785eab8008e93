#include "ops/common/lu.h"

namespace lanewise {

constinit const Operation ops::lu_solve{
    .name = "lu_solve",
    .inputs = {{"lu", "nn"}, {.name = "pivots", .core = "n.", .type = Type::int32}, kRightHandSide},
    .results = {kSolution},
    .flags = "trans left vector",
    .failure = always<zero_pivot>,
    .run =
        [](const Call& call, const Job& job) {
          const auto& [lu, pivots, b, none] = job.inputs;
          run_solver(call, {.form = SolveTask::Form::lu, .a = lu, .pivots = pivots}, b, job);
        },
    .body = [](const Values& x, const Flags& flags) -> Values {
      const Value lu = x[0].viewed(false, flags.trans == Trans::adjoint);
      const Value& pivots = x[1];
      Value y = as_columns(x[2], flags);
      if (solves_transpose(flags)) {  // aᵀ = uᵀ lᵀ pᵀ
        y = over_triangle(lu, y, {.trans = Trans::transpose, .triangle = Triangle::upper});
        y = over_triangle(lu, y, {.trans = Trans::transpose, .unit_diagonal = true});
        y = permuted(y, pivots, Trans::none);
      } else {
        y = over_triangle(lu, over_triangle(lu, permuted(y, pivots, Trans::transpose), kOfL), kOfU);
      }
      return {as_columns(y, flags)};
    },
    .linear = 4,
    .transpose = transpose_solver,
    .backward =
        [](const Call& call, const Pullback& x, const Flags& flags) {
          return try_factored_backward(
              call, {.form = SolveTask::Form::lu, .a = x.inputs[0], .pivots = x.inputs[1]}, x,
              x.gradients[0], flags);
        },
};

Shape lu_solve_shape(const Shape& lu, const Shape& pivots, const Shape& b,
                     const LuSolveOptions& options) {
  return infer(ops::lu_solve, {&lu, &pivots, &b}, options)[0];
}

void lu_solve(const ConstView& lu, const ConstView& pivots, const ConstView& b, const View& x,
              const LuSolveOptions& options, const Context& context) {
  execute(ops::lu_solve, {lu, pivots, b}, {x}, options, context);
}

Array lu_solve(const ConstView& lu, const ConstView& pivots, const ConstView& b,
               const LuSolveOptions& options, const Context& context) {
  return evaluate(ops::lu_solve, {lu, pivots, b}, options, context)[0];
}

void lu_solve_vjp(const ConstView& lu, const ConstView& pivots, const ConstView& b,
                  const ConstView& g, const SystemGradients& gradients,
                  const LuSolveOptions& options, const Context& context) {
  pull_back(ops::lu_solve, {{lu, pivots, b}, {}, {g}, {gradients.a, View(), gradients.b}}, options,
            context);
}

}  // namespace lanewise
