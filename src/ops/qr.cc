#include "lanewise/orthogonal_tasks.h"
#include "ops/common/system.h"

namespace lanewise {

constinit const Operation ops::qr{
    .name = "qr",
    .inputs = {{"a", "mn"}},
    .results = {{.name = "q", .core = "mc", .optional = true}, {"r", "kn"}},
    .flags = "mode signs",
    .derive =
        [](Signature& call) {
          derive_shorter_side(call);
          if (call.flags().mode == QrMode::complete) call.set('k', call.length('m'));
          call.set('c', call.flags().mode == QrMode::r ? 0 : call.length('k'));
        },
    .run =
        [](const Call& call, const Job& job) {
          const View q = job.flags.mode == QrMode::r ? View() : job.results[0];
          if (q && job.inputs[0].cols() == 0) fill_with_identity(call, q);
          call.run(QrTask{job.inputs[0], q, job.results[1], job.flags.signs});
        },
    // In the first k columns, c = qᴴ da r⁻¹ is the skew qᴴ dq plus t = dr r⁻¹, which is upper
    // triangular with a real diagonal.
    .rule = [](const Point& at, const Values& d) -> Values {
      const bool is_alone = at.flags().mode == QrMode::r;
      const Values factors = is_alone ? qr(at.inputs, {.signs = at.flags().signs}) : at.results;
      const Value& q = factors[0];
      const Value& r = factors[1];
      const Index k = r.rows();
      if (k > r.cols()) {
        throw NoDerivative("qr: the complete q of a tall matrix has no derivative; use 'reduced'");
      }
      if (k == 0) return {};
      // The last column of a real square q follows from the others, so its pivot need not divide.
      const Index free = k - (!is_complex(q.dtype()) && q.rows() == k ? 1 : 0);
      if (free == 0) return {Value(), q * d[0]};
      const auto first = [&](const Value& x) { return split_columns(x, free).first; };
      const Value divisor = independent({split(first(r), free).first, first(q)})[0];
      const Value z = join_columns(
          over_triangle(divisor, first(d[0]), {.triangle = Triangle::upper, .left = false}), {}, k);
      const Value c = q.adjoint() * z;
      constexpr Weights kFolded{0, 0.5F, 1};
      const Value t = combine({c, kFolded}, {c.adjoint(), kFolded});
      const Value dr = free == r.cols() ? t * r : q.adjoint() * d[0] - (c - t) * r;
      return {is_alone ? Value() : z - q * t, masked(dr, kUpper)};
    },
    .backward =
        [](const Call& call, const Pullback& x, const Flags&) {
          const auto& [q, r, third, fourth] = x.results;
          return q && r && q.cols() == r.cols() && r.rows() == r.cols() &&
                 call.try_run(QrVjpTask{q, r, x.cotangents[0], x.cotangents[1], x.gradients[0]});
        },
};

QrFactors<Shape> qr_shape(const Shape& a, const QrOptions& options) {
  const auto shapes = infer(ops::qr, {&a}, options);
  return {shapes[0], shapes[1]};
}

void qr(const ConstView& a, const View& q, const View& r, const QrOptions& options,
        const Context& context) {
  execute(ops::qr, {a}, {q, r}, options, context);
}

QrFactors<Array> qr(const ConstView& a, const QrOptions& options, const Context& context) {
  const auto factors = evaluate(ops::qr, {a}, options, context);
  return {factors[0], factors[1]};
}

void qr_vjp(const ConstView& a, const QrFactors<ConstView>& results, const QrFactors<ConstView>& g,
            const View& ga, const QrOptions& options, const Context& context) {
  pull_back(ops::qr, {{a}, {results.q, results.r}, {g.q, g.r}, {ga}}, options, context);
}

}  // namespace lanewise
