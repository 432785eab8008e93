#include "ops/common/singular.h"

namespace lanewise {

constinit const Operation ops::svdvals{
    .name = "svdvals",
    .inputs = {{"a", "mn"}},
    .results = {kSingularValues},
    .derive = derive_singular_values,
    .failure = always<not_diagonalised>,
    .run =
        [](const Call& call, const Job& job) {
          call.run(SvdTask{.a = job.inputs[0], .s = job.results[0], .status = job.status});
        },
    // Ties are those of the values that the user saw.
    .rule = [](const Point& at, const Values& d) -> Values {
      const Values factors = svd(at.inputs);
      const Value p = factors[0].adjoint() * (d[0] * factors[2].adjoint());
      const Value& s = at.results[0];
      const Values rounding = slack({factors[2].adjoint(), s, factors[0]});
      return {split_modes({p, s, rounding[1]}, of_singular_values(false))[0]};
    },
};

Shape svdvals_shape(const Shape& a) { return infer(ops::svdvals, {&a})[0]; }

void svdvals(const ConstView& a, const View& s, const SvdvalsOptions& options,
             const Context& context) {
  execute(ops::svdvals, {a}, {s}, options, context);
}

Array svdvals(const ConstView& a, const SvdvalsOptions& options, const Context& context) {
  return evaluate(ops::svdvals, {a}, options, context)[0];
}

void svdvals_vjp(const ConstView& a, const ConstView& s, const ConstView& g, const View& ga,
                 const Context& context) {
  pull_back(ops::svdvals, {{a}, {s}, {g}, {ga}}, {}, context);
}

}  // namespace lanewise
