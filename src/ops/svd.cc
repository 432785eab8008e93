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
      const Values rounding = slack({v, s, u});
      const Value& flushed = rounding[0];
      const Values parts = split_modes({projected(p, Structure::hermitian), s, rounding[1]},
                                       of_singular_values(is_real_square(d[0])));
      // The diagonal of y is a phase. If u takes all of it, v stays smooth at a value of zero.
      const Value y = over_sums(p, s, flushed);
      Value du = u * combine({parts[1]}, {y, {0.5F, 1, 0.5F}});
      Value dv = v * combine({parts[1]}, {y, {-0.5F, 0, -0.5F}});
      const auto outward = [&](const Value& x) {
        return divided(x, s.transposed(), flushed.transposed());
      };
      if (u.rows() > v.rows()) du = du + outward(d[0] * v - u * p);
      if (v.rows() > u.rows()) dv = dv + outward(d[0].adjoint() * u - v * p.adjoint());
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
