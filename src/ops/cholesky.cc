#include "ops/common/system.h"

namespace lanewise {

constinit const Operation ops::cholesky{
    .name = "cholesky",
    .inputs = {{.name = "a", .core = "nn", .structure = hermitian}},
    .results = {{.name = "factor", .core = "nn", .structure = triangular}},
    .flags = "upper",
    .failure = always<not_positive_definite>,
    .run =
        [](const Call& call, const Job& job) {
          call.run(CholeskyTask{as_lower(job.inputs[0], job.flags),
                                as_lower(job.results[0], job.flags), job.status,
                                job.flags.zeroes_lost_pivot});
        },
    // l⁻¹ da l⁻ᴴ = l⁻¹ dl + (l⁻¹ dl)ᴴ, and l⁻¹ dl is lower triangular.
    .rule = [](const Point& at, const Values& d) -> Values {
      const Trans turn = is_upper(at.flags()) ? Trans::adjoint : Trans::none;
      const Value l = apply(turn, at.results[0]);
      const Value s = over_triangle(l, over_triangle(l, d[0], {}).adjoint(), {});
      return {apply(turn, l * masked(s, {1, 0.5F, 0}))};
    },
    .backward =
        [](const Call& call, const Pullback& x, const Flags& flags) {
          return x.results[0] && call.try_run(CholeskyVjpTask{as_lower(x.results[0], flags),
                                                              as_lower(x.cotangents[0], flags),
                                                              as_lower(x.gradients[0], flags)});
        },
};

Shape cholesky_shape(const Shape& a) { return infer(ops::cholesky, {&a})[0]; }

void cholesky(const ConstView& a, const View& factor, const CholeskyOptions& options,
              const Context& context) {
  execute(ops::cholesky, {a}, {factor}, options, context);
}

Array cholesky(const ConstView& a, const CholeskyOptions& options, const Context& context) {
  return evaluate(ops::cholesky, {a}, options, context)[0];
}

void cholesky_vjp(const ConstView& a, const ConstView& factor, const ConstView& g, const View& ga,
                  const CholeskyOptions& options, const Context& context) {
  pull_back(ops::cholesky, {{a}, {factor}, {g}, {ga}}, options, context);
}

}  // namespace lanewise
