#include <limits>

#include "ops/common/lu.h"

namespace lanewise {
namespace {

/// x₁₁ is the leading square block. A wide x has x₁₂ beside it, and a tall one x₂₁ below it.
std::array<Value, 3> blocks(const Value& x) {
  const Index k = std::min(x.rows(), x.cols());
  const auto [top, x21] = split(x, k);
  const auto [x11, x12] = split_columns(top, k);
  return {x11, x12, x21};
}

/// With d = pᵀ da, and l and u the triangles of lu₁₁.
Values rule(const Point& at, const Values& da) {
  const Value& a = at.inputs[0];
  const Value& pivots = at.results[1];
  if (pivots.rows() == 0) return {};
  const Value lu =
      at.kept ? at.results[0]
              : ops::lu_factor({permuted(a, pivots, Trans::transpose)}, {.pivot = false})[0];
  const auto [given, lu12, lu21] = blocks(lu);
  const Index k = given.rows();
  // With one more row, if there is one, the last pivot counts as a divisor too.
  const Value divisors = lu21 ? split(lu, k + 1).first : given;
  const Value lu11 = split(ops::independent({divisors})[0], k).first;
  const auto [d11, d12, d21] = blocks(permuted(da[0], pivots, Trans::transpose));
  constexpr Flags kRightOfU{.triangle = Triangle::upper, .left = false};

  const Value f = over_triangle(lu11, over_triangle(lu11, d11, kOfL), kRightOfU);  // l⁻¹ d₁₁ u⁻¹
  const Value below = masked(f, kStrictlyLower);
  const Value above = masked(f, kUpper);
  const Value t11 = masked(lu11, kStrictlyLower) * below + above * masked(lu11, kUpper) + below;
  const Value t12 = over_triangle(lu11, d12, kOfL) - below * lu12;
  const Value t21 = over_triangle(lu11, d21, kRightOfU) - lu21 * above;
  return {join(join_columns(t11, t12, lu.cols()), t21, lu.rows())};
}

}  // namespace

constinit const Operation ops::lu_factor{
    .name = "lu_factor",
    .inputs = {{"a", "mn"}},
    .results = {{"lu", "mn"}, kPivots},
    .flags = "pivot",
    .derive =
        [](Signature& call) {
          derive_shorter_side(call);
          if (call.length('m') <= std::numeric_limits<std::int32_t>::max()) return;
          throw ValueError(message("lu_factor: a has more rows than int32 pivots can name: shape ",
                                   call.shape(call.operation().inputs[0])));
        },
    .failure = [](const Flags& flags) -> Call::Failure {
      if (flags.pivot) return nullptr;
      return [](std::int32_t info) {
        return message("has no LU without pivoting: pivot ", info, " is zero");
      };
    },
    .run =
        [](const Call& call, const Job& job) {
          call.run(LuTask{job.inputs[0], job.results[0], job.results[1], job.flags.pivot,
                          job.status, job.flags.zeroes_lost_pivot});
        },
    .rule = rule,
    .backward =
        [](const Call& call, const Pullback& x, const Flags&) {
          const ConstView& lu = x.results[0];
          return lu && x.results[1] && lu.rows() == lu.cols() &&
                 call.try_run(LuVjpTask{lu, x.results[1], x.cotangents[0], x.gradients[0]});
        },
};

LuFactors<Shape> lu_factor_shape(const Shape& a) {
  const auto shapes = infer(ops::lu_factor, {&a});
  return {shapes[0], shapes[1]};
}

void lu_factor(const ConstView& a, const View& lu, const View& pivots,
               const LuFactorOptions& options, const Context& context) {
  execute(ops::lu_factor, {a}, {lu, pivots}, options, context);
}

LuFactors<Array> lu_factor(const ConstView& a, const LuFactorOptions& options,
                           const Context& context) {
  const auto factors = evaluate(ops::lu_factor, {a}, options, context);
  return {factors[0], factors[1]};
}

void lu_factor_vjp(const ConstView& a, const ConstView& lu, const ConstView& pivots,
                   const ConstView& g, const View& ga, const Context& context) {
  pull_back(ops::lu_factor, {{a}, {lu, pivots}, {g}, {ga}}, {}, context);
}

}  // namespace lanewise
