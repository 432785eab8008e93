#include "ops/common/system.h"

namespace lanewise {
namespace {

SolveTask matrix_of(const ConstView& a, const Flags& flags) {
  return {.form = is_upper(flags) ? SolveTask::Form::upper : SolveTask::Form::lower,
          .a = a,
          .unit_diagonal = flags.unit_diagonal};
}

Settings settings_of(const SolveTriangularOptions& options, Triangle triangle) {
  Settings settings = options;
  settings.flags.triangle = triangle;
  return settings;
}

}  // namespace

constinit const Operation ops::solve_triangular{
    .name = "solve_triangular",
    .inputs = {{.name = "a", .core = "nn", .structure = triangular}, kRightHandSide},
    .results = {kSolution},
    .flags = "upper unit_diagonal trans left vector",
    .failure = always<zero_diagonal>,
    .run =
        [](const Call& call, const Job& job) {
          run_solver(call, matrix_of(job.inputs[0], job.flags), job.inputs[1], job);
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      return {
          over_triangle(at.inputs[0], residual(d[0], at.results[0], d[1], at.flags()), at.flags())};
    },
    .transpose = transpose_solver,
    .backward =
        [](const Call& call, const Pullback& x, const Flags& flags) {
          return try_solver_backward(call, matrix_of(x.inputs[0], flags), x, flags);
        },
};

Shape solve_triangular_shape(const Shape& a, const Shape& b,
                             const SolveTriangularOptions& options) {
  return infer(ops::solve_triangular, {&a, &b}, options)[0];
}

void solve_triangular(const ConstView& a, Triangle triangle, const ConstView& b, const View& x,
                      const SolveTriangularOptions& options, const Context& context) {
  execute(ops::solve_triangular, {a, b}, {x}, settings_of(options, triangle), context);
}

Array solve_triangular(const ConstView& a, Triangle triangle, const ConstView& b,
                       const SolveTriangularOptions& options, const Context& context) {
  return evaluate(ops::solve_triangular, {a, b}, settings_of(options, triangle), context)[0];
}

void solve_triangular_vjp(const ConstView& a, Triangle triangle, const ConstView& b,
                          const ConstView& x, const ConstView& g, const SystemGradients& gradients,
                          const SolveTriangularOptions& options, const Context& context) {
  pull_back(ops::solve_triangular, {{a, b}, {x}, {g}, {gradients.a, gradients.b}},
            settings_of(options, triangle), context);
}

}  // namespace lanewise
