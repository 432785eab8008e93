#include "ops/common/determinant.h"

namespace lanewise {

constinit const Operation ops::det{
    .name = "det",
    .inputs = {{.name = "a", .core = "nn", .structure = as_assumed}},
    .results = {{"determinant", ".."}},
    .flags = "assume",
    .failure = determinant_failure,
    .run = run_determinant,
    // Unlike det(a) a⁻ᵀ, the cofactors are right where a is singular.
    .rule = [](const Point& at, const Values& d) -> Values {
      if (is_general(at.flags())) return {inner(ops::cofactor(at.inputs)[0], d[0])};
      const Value c = ops::cofactor(ops::cholesky(at.inputs))[0];
      return {inner(c * c.adjoint(), d[0])};
    },
    .backward =
        [](const Call& call, const Pullback& x, const Flags& flags) {
          if (!x.inputs[0] || !is_general(flags)) return false;
          call.run(CofactorTask{x.inputs[0].conjugated(), x.cotangents[0], x.gradients[0]});
          return true;
        },
};

Shape det_shape(const Shape& a) { return infer(ops::det, {&a})[0]; }

void det(const ConstView& a, const View& determinant, const DetOptions& options,
         const Context& context) {
  execute(ops::det, {a}, {determinant}, options, context);
}

Array det(const ConstView& a, const DetOptions& options, const Context& context) {
  return evaluate(ops::det, {a}, options, context)[0];
}

void det_vjp(const ConstView& a, const ConstView& g, const View& ga, const DetOptions& options,
             const Context& context) {
  pull_back(ops::det, {{a}, {}, {g}, {ga}}, options, context);
}

}  // namespace lanewise
