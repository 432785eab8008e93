#include "ops/common/system.h"

namespace lanewise {
namespace {

/// Up to these orders, factoring again in SIMD lanes costs less than storing and loading factors.
constexpr Index kLargestRefactoredLu = 10, kLargestRefactoredCholesky = 64;

/// op(a)⁻¹ b. Factors are constants to a framework, so only a first derivative may share them.
Value solved(const Point& at, const Value& b, bool solves_twice) {
  const Value& a = at.inputs[0];
  Flags flags = at.flags();
  Values factors{at.results[1], at.results[2]};
  if (factors[0]) {  // they are those of the matrix as its task saw it
    const bool hermitian_transpose = !is_general(flags) && solves_transpose(flags);
    factors.set(0,
                factors[0].viewed(false, (flags.trans == Trans::adjoint) != hermitian_transpose));
  } else if (at.first_order &&
             (solves_twice || at.has_many_directions || a.node().varies != a.graph->batch)) {
    factors =
        (is_general(flags) ? ops::lu_factor : ops::cholesky)({a}, {.zeroes_lost_pivot = true});
  } else {
    return ops::solve({a, b}, flags)[0];
  }
  if (is_general(flags)) return ops::lu_solve({factors[0], factors[1], b}, flags)[0];
  flags.triangle = Triangle::lower;
  return ops::cholesky_solve({factors[0], b}, flags)[0];
}

Settings settings_of(const SolveOptions& options) {
  Settings settings = options;
  settings.flags.save = static_cast<bool>(options.saved.factors);
  return settings;
}

}  // namespace

constinit const Operation ops::solve{
    .name = "solve",
    .inputs = {{.name = "a", .core = "nn", .structure = as_assumed}, kRightHandSide},
    .results = {kSolution,
                {.name = "saved factors", .core = "ss", .saved = true},
                {.name = "saved pivots", .core = "p.", .type = Type::int32, .saved = true}},
    .flags = "assume trans left vector",
    .derive =
        [](Signature& call) {
          const bool general = is_general(call.flags());
          const Index n = call.length('n');
          const Index cut = general ? kLargestRefactoredLu : kLargestRefactoredCholesky;
          call.set('s', call.flags().save && n <= cut ? 0 : n);
          call.set('p', general ? call.length('s') : 0);
        },
    .failure = failure_as_assumed,
    .run =
        [](const Call& call, const Job& job) {
          run_solver(call, {.form = form_of(job.flags), .a = job.inputs[0]}, job.inputs[1], job);
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      const bool solves_twice = !at.kept && d[0];
      const Value x = solves_twice ? solved(at, at.inputs[1], true) : at.results[0];
      return {solved(at, residual(d[0], x, d[1], at.flags()), solves_twice)};
    },
    .transpose = transpose_solver,
    .backward =
        [](const Call& call, const Pullback& x, const Flags& flags) {
          return try_solver_backward(call, {.form = form_of(flags), .a = x.inputs[0]}, x, flags);
        },
};

Shape solve_shape(const Shape& a, const Shape& b, const SolveOptions& options) {
  return infer(ops::solve, {&a, &b}, options)[0];
}

SavedFactors<Shape> solve_saved_shape(const Shape& a, const SolveOptions& options) {
  const auto shapes = infer(ops::solve, {&a}, {Flags{.assume = options.assume, .save = true}});
  return {shapes[1], shapes[2]};
}

void solve(const ConstView& a, const ConstView& b, const View& x, const SolveOptions& options,
           const Context& context) {
  execute(ops::solve, {a, b}, {x, options.saved.factors, options.saved.pivots},
          settings_of(options), context);
}

Array solve(const ConstView& a, const ConstView& b, const SolveOptions& options,
            const Context& context) {
  return evaluate(ops::solve, {a, b}, settings_of(options), context,
                  {View(), options.saved.factors, options.saved.pivots})[0];
}

void solve_vjp(const ConstView& a, const ConstView& b, const ConstView& x,
               const SavedFactors<ConstView>& saved, const ConstView& g,
               const SystemGradients& gradients, const SolveOptions& options,
               const Context& context) {
  pull_back(ops::solve, {{a, b}, {x, saved.factors, saved.pivots}, {g}, {gradients.a, gradients.b}},
            options, context);
}

}  // namespace lanewise
