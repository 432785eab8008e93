#include "ops/common/least_squares.h"

namespace lanewise {
namespace {

/// Golub and Pereyra's -x da x + x xᴴ daᴴ (1 - a x) + (1 - x a) daᴴ xᴴ x, in an order that forms no
/// square of the longer side.
Value pinv_tangent(const Value& a, const Value& x, const Value& da) {
  if (a.rows() < a.cols()) return pinv_tangent(a.adjoint(), x.adjoint(), da.adjoint()).adjoint();
  const Value f = x * da;
  const Value y = x * x.adjoint() * da.adjoint();
  const Value z = f.adjoint() * x;
  return y + z - (f + y * a) * x - x * a * z;
}

}  // namespace

constinit const Operation ops::pinv{
    .name = "pinv",
    .inputs = {kMaybeHermitian},
    .results = {{"inverse", "nm"}},
    .flags = "rtol hermitian",
    .derive = check_cut_off,
    .failure = always<not_diagonalised>,
    .run =
        [](const Call& call, const Job& job) {
          if (job.flags.hermitian) return replay_body(call, pinv, job);
          run_least_squares(call, job, {.x = job.results[0]});
        },
    .body = [](const Values& a, const Flags& flags) -> Values {
      return {projected(pinv(mirror(a), {.rtol = flags.rtol})[0], Structure::hermitian)};
    },
    .rule = [](const Point& at, const Values& d) -> Values {
      const Flags flags = same_cut_off(at);
      const Value a = at.flags().hermitian ? mirror(at.inputs)[0] : at.inputs[0];
      const Value x = at.kept ? at.results[0] : pinv({a}, flags)[0];
      return {pinv_tangent(a, x, kept_tangent(a, x, d[0], flags))};
    },
};

Shape pinv_shape(const Shape& a) { return infer(ops::pinv, {&a})[0]; }

void pinv(const ConstView& a, const View& inverse, const PinvOptions& options,
          const Context& context) {
  execute(ops::pinv, {a}, {inverse}, options, context);
}

Array pinv(const ConstView& a, const PinvOptions& options, const Context& context) {
  return evaluate(ops::pinv, {a}, options, context)[0];
}

void pinv_vjp(const ConstView& a, const ConstView& inverse, const ConstView& g, const View& ga,
              const PinvOptions& options, const Context& context) {
  pull_back(ops::pinv, {{a}, {inverse}, {g}, {ga}}, options, context);
}

}  // namespace lanewise
