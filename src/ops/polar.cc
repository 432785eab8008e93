#include "ops/common/singular.h"

namespace lanewise {
namespace {

/// For a = u p with no fewer rows than columns. uᴴ du is the skew w with p w + w p = c - cᴴ, where
/// c = uᴴ da. That is smooth where singular values repeat, as their vectors are not.
Values polar_tangents(const Value& u, const Value& p, const Value& da, const Value& basis = {}) {
  const Value c = u.adjoint() * da;
  const Value w = ops::skew_sylvester({p, c, basis}, {.rotation = is_real_square(u)})[0];
  const Value outward =
      u.rows() > u.cols() ? ops::solve({p, da - u * c}, {.left = false})[0] : Value();
  return {u * w + outward, projected(c - w * p, Structure::hermitian)};
}

}  // namespace

constinit const Operation ops::polar{
    .name = "polar",
    .inputs = {{"a", "mn"}},
    .results = {{"u", "mn"}, {"p", "nn"}},
    .flags = "rotation",
    .derive = derive_singular_values,
    .failure = always<not_diagonalised>,
    .run =
        [](const Call& call, const Job& job) {
          const auto& [u, p, third, fourth] = job.results;
          if (u.rows() == 0) return call.run(CopyTask{.to = p});
          call.run(SvdTask{.a = job.inputs[0],
                           .u = u,
                           .rotation = job.flags.rotation,
                           .status = job.status,
                           .p = p});
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      const Value& u = at.results[0];
      const Value& p = at.results[1];
      if (u.rows() >= u.cols()) return polar_tangents(u, p, d[0]);
      // aᴴ = uᴴ (a uᴴ) is tall, and p = uᴴ a.
      const Value a = u * p;
      const Value turn =
          polar_tangents(u.adjoint(), a * u.adjoint(), d[0].adjoint(), u.adjoint())[0];
      return {turn.adjoint(), projected(turn * a + u.adjoint() * d[0], Structure::hermitian)};
    },
};

PolarFactors<Shape> polar_shape(const Shape& a) {
  const auto shapes = infer(ops::polar, {&a});
  return {shapes[0], shapes[1]};
}

void polar(const ConstView& a, const View& u, const View& p, const PolarOptions& options,
           const Context& context) {
  execute(ops::polar, {a}, {u, p}, options, context);
}

PolarFactors<Array> polar(const ConstView& a, const PolarOptions& options, const Context& context) {
  const auto factors = evaluate(ops::polar, {a}, options, context);
  return {factors[0], factors[1]};
}

void polar_vjp(const ConstView& a, const PolarFactors<ConstView>& results,
               const PolarFactors<ConstView>& g, const View& ga, const PolarOptions& options,
               const Context& context) {
  pull_back(ops::polar, {{a}, {results.u, results.p}, {g.u, g.p}, {ga}}, options, context);
}

}  // namespace lanewise
