#include "ops/common/singular.h"

namespace lanewise {

constinit const Operation ops::svd{
    .name = "svd",
    .inputs = {{"a", "mn"}},
    .results = {{"u", "mu"}, kSingularValues, {"vh", "vn"}},
    .flags = "full_matrices rotation",
    .derive =
        [](Signature& call) {
          derive_singular_values(call);
          call.set('u', call.length(call.flags().full_matrices ? 'm' : 'k'));
          call.set('v', call.length(call.flags().full_matrices ? 'n' : 'k'));
        },
    .failure = always<not_diagonalised>,
    .run =
        [](const Call& call, const Job& job) {
          const auto& [u, s, vh, none] = job.results;
          call.run(SvdTask{job.inputs[0], u, s, vh, job.flags.rotation, job.status});
          if (s.rows() > 0) return;
          fill_with_identity(call, u);
          fill_with_identity(call, vh);
        },
    // With p = uᴴ da v, ds is the real diagonal of p. Within their spans the vectors turn by
    // x + y and x - y, where x comes from the Hermitian part of p and y from the skew part.
    .rule = [](const Point& at, const Values& d) -> Values {
      const Value& u = at.results[0];
      const Value& s = at.results[1];
      const Value v = at.results[2].adjoint();
      if (u.cols() != v.cols()) {
        throw NoDerivative("svd: the full matrices of a rectangle have no derivative");
      }
      const Value p = u.adjoint() * (d[0] * v);
      const Values parts = split_modes({projected(p, Structure::hermitian), s});
      const Value y = 0.5F * over_sums(p, s);
      Value du = u * (parts[1] + y);
      Value dv = v * (parts[1] - y);
      if (u.rows() > v.rows()) du = du + divided(d[0] * v - u * p, s.transposed());
      if (v.rows() > u.rows())
        dv = dv + divided(d[0].adjoint() * u - v * p.adjoint(), s.transposed());
      const Value phases = gained_phases(v, dv);
      return {du - multiply(u, phases), parts[0], (dv - multiply(v, phases)).adjoint()};
    },
    .backward =
        [](const Call& call, const Pullback& x, const Flags&) {
          const auto& [u, s, vh, none] = x.results;
          const auto& [gu, gs, gvh, unused] = x.cotangents;
          return u && s && vh && u.rows() == vh.cols() &&
                 call.try_run(SvdVjpTask{u, s, vh, gu, gs, gvh, x.gradients[0]});
        },
};

SvdFactors<Shape> svd_shape(const Shape& a, const SvdOptions& options) {
  const auto shapes = infer(ops::svd, {&a}, options);
  return {shapes[0], shapes[1], shapes[2]};
}

void svd(const ConstView& a, const View& u, const View& s, const View& vh,
         const SvdOptions& options, const Context& context) {
  execute(ops::svd, {a}, {u, s, vh}, options, context);
}

SvdFactors<Array> svd(const ConstView& a, const SvdOptions& options, const Context& context) {
  const auto factors = evaluate(ops::svd, {a}, options, context);
  return {factors[0], factors[1], factors[2]};
}

void svd_vjp(const ConstView& a, const SvdFactors<ConstView>& results,
             const SvdFactors<ConstView>& g, const View& ga, const SvdOptions& options,
             const Context& context) {
  pull_back(ops::svd, {{a}, {results.u, results.s, results.vh}, {g.u, g.s, g.vh}, {ga}}, options,
            context);
}

}  // namespace lanewise
