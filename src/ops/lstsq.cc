#include "ops/common/least_squares.h"

namespace lanewise {
namespace {

std::string not_of_full_rank(std::int32_t info) {
  return message(info == 1 ? "or its b holds NaN or infinity, or it " : "",
                 "is not of full rank: diagonal entry ", info, " of r is zero");
}

std::string not_fitted(std::int32_t info) { return message("or its b ", not_diagonalised(info)); }

/// r⁻¹ qᴴ, as the forward call has it.
Value full_rank_inverse(const Value& a) {
  if (a.rows() < a.cols()) return full_rank_inverse(a.adjoint()).adjoint();
  const Values factors = ops::qr({a});
  return ops::solve_triangular({factors[1], factors[0].adjoint()},
                               {.triangle = Triangle::upper})[0];
}

/// The tangent of `pinv`, applied to b a vector at a time.
Values lstsq_tangents(const Point& at, const Values& d) {
  const Value& a = at.inputs[0];
  const Value& b = at.inputs[1];
  const bool is_full = at.flags().rank == Rank::full;
  Flags flags = same_cut_off(at);
  const Value inverse = is_full ? full_rank_inverse(a) : ops::pinv({a}, flags)[0];
  const Value da = is_full ? d[0] : kept_tangent(a, inverse, d[0], flags);
  flags.rank = at.flags().rank;
  const Value x = at.kept ? at.results[0] : ops::lstsq(at.inputs, flags)[0];

  // A full rank leaves no residual or no null space, or neither.
  const Value r = is_full && a.rows() <= a.cols() ? Value() : b - a * x;
  const Value z =
      is_full && a.rows() >= a.cols() ? Value() : da.adjoint() * (inverse.adjoint() * x);
  const Value change = d[1] - da * x;
  const Value dx = z + inverse * (change + inverse.adjoint() * (da.adjoint() * r) - a * z);
  return {dx, 2.0F * sum(real(multiply(change, r.conjugated())), 1, b.cols()).transposed()};
}

}  // namespace

constinit const Operation ops::lstsq{
    .name = "lstsq",
    .inputs = {{"a", "mn"}, {.name = "b", .core = "mk", .vector_lacks = 'k'}},
    .results = {{"solution", "nk"}, {"residuals", "k.", Type::real}, kRank},
    .flags = "rtol assume vector",
    .derive = check_cut_off,
    .failure = [](const Flags& flags) -> Call::Failure {
      return flags.rank == Rank::full ? not_of_full_rank : not_fitted;
    },
    .run =
        [](const Call& call, const Job& job) {
          const auto& [x, residuals, rank, none] = job.results;
          run_least_squares(call, job,
                            {.b = job.inputs[1], .x = x, .residuals = residuals, .rank = rank});
        },
    .rule = lstsq_tangents,
};

LeastSquares<Shape> lstsq_shape(const Shape& a, const Shape& b, const LstsqOptions& options) {
  const auto shapes = infer(ops::lstsq, {&a, &b}, options);
  return {shapes[0], shapes[1], shapes[2]};
}

void lstsq(const ConstView& a, const ConstView& b, const View& solution, const View& residuals,
           const View& rank, const LstsqOptions& options, const Context& context) {
  execute(ops::lstsq, {a, b}, {solution, residuals, rank}, options, context);
}

LeastSquares<Array> lstsq(const ConstView& a, const ConstView& b, const LstsqOptions& options,
                          const Context& context) {
  const auto fit = evaluate(ops::lstsq, {a, b}, options, context);
  return {fit[0], fit[1], fit[2]};
}

void lstsq_vjp(const ConstView& a, const ConstView& b, const ConstView& solution,
               const ConstView& g_solution, const ConstView& g_residuals,
               const SystemGradients& gradients, const LstsqOptions& options,
               const Context& context) {
  pull_back(ops::lstsq, {{a, b}, {solution}, {g_solution, g_residuals}, {gradients.a, gradients.b}},
            options, context);
}

}  // namespace lanewise
