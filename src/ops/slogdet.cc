#include "ops/common/determinant.h"

namespace lanewise {

constinit const Operation ops::slogdet{
    .name = "slogdet",
    .inputs = {{.name = "a", .core = "nn", .structure = as_assumed}},
    // At a singular matrix, sign exp(logabsdet) hands both results a zero, as a mask would.
    .results = {{.name = "sign", .core = "..", .unmasks = is_general},
                {"logabsdet", "..", Type::real}},
    .flags = "assume",
    .failure = determinant_failure,
    .run = run_determinant,
    // log det = logabsdet + log sign changes by w = tr(a⁻¹ da).
    .rule = [](const Point& at, const Values& d) -> Values {
      const Value w = inner(ops::inv(at.inputs, at.flags())[0].transposed(), d[0]);
      if (!is_complex(w.dtype()) || !is_general(at.flags())) return {Value(), real(w)};
      return {multiply(at.results[0], 0.5F * (w - w.conjugated())), real(w)};
    },
};

Shape slogdet_shape(const Shape& a) { return infer(ops::slogdet, {&a})[0]; }

void slogdet(const ConstView& a, const View& sign, const View& logabsdet, const DetOptions& options,
             const Context& context) {
  execute(ops::slogdet, {a}, {sign, logabsdet}, options, context);
}

SignedLog slogdet(const ConstView& a, const DetOptions& options, const Context& context) {
  const auto parts = evaluate(ops::slogdet, {a}, options, context);
  return {parts[0], parts[1]};
}

void slogdet_vjp(const ConstView& a, const ConstView& sign, const ConstView& g_sign,
                 const ConstView& g_logabsdet, const View& ga, const DetOptions& options,
                 const Context& context) {
  pull_back(ops::slogdet, {{a}, {sign}, {g_sign, g_logabsdet}, {ga}}, options, context);
}

}  // namespace lanewise
