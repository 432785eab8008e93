// The algebraic Riccati equations. [I; x] spans the stable invariant subspace of a Hamiltonian
// matrix, which its sign gives. Newton's steps then refine x, and show whether it can be trusted.
#include "ops/common/equations.h"

namespace lanewise {
namespace {

using F = EntryFunction;

Value identity(const Value& like, Index n) {
  const Value ones = filled(*like.graph, {real_type(like.dtype()), {n, n}}, 1);
  return as_type(masked(ones, kDiagonal), like.dtype());
}

Value number(const Value& like, double value) {
  return filled(*like.graph, {real_type(like.dtype()), like.shape()}, value);
}

/// The sum of its parts' absolute values.
Value size_of(const Value& x) {
  const Value im = imag(x);
  return sum(map(F::abs, real(x)) + (im ? map(F::abs, im) : im), 1, 1);
}

Value scaled(const Value& x, const Value& factor) {
  return multiply(x, broadcast(as_type(factor, x.dtype()), x.shape()));
}

Value hermitian_part(const Value& x) { return x ? projected(x, Structure::hermitian) : x; }

struct Riccati {
  bool is_discrete;
  Value a, b = {}, q, r = {};  ///< b and r are absent if there is no input

  Riccati(bool discrete, const Values& in)
      : is_discrete(discrete), a(in[0]), q(ops::mirror({in[2]})[0]) {
    if (in[1].size() > 0) b = in[1], r = ops::mirror({in[3]})[0];
  }

  /// 1, or a failure for NaN or infinity, which an infinite r would hide. x - x is 0 if x is
  /// finite.
  [[nodiscard]] Value one_if_finite() const {
    Value flaws;
    for (const Value& x : {a, b, q, r}) {
      if (x) flaws = flaws + size_of(added(x, x, -1));
    }
    return ops::inv({where(map(F::equal, flaws, number(flaws, 0)), number(flaws, 1))})[0];
  }

  /// The feedback k of a solution.
  [[nodiscard]] Value gain(const Value& x) const {
    if (!b) return {};
    const Value bx = b.adjoint() * x;
    return (is_discrete ? ops::solve({r + bx * b, bx * a}) : ops::solve({r, bx}))[0];
  }

  /// From a, and not from a - b k, whose rounding would swamp it where the gain is high.
  [[nodiscard]] Value residual(const Value& x, const Value& k) const {
    const Value xa = x * a;
    const Value drift = is_discrete ? a.adjoint() * xa - x : xa + xa.adjoint();
    if (!b) return drift + q;
    const Value bx = b.adjoint() * x;
    return drift + q - k.adjoint() * (is_discrete ? bx * a : bx);
  }

  /// The change of x that makes up for a change of the equation, with the closed loop a - b k.
  [[nodiscard]] Value correction(const Value& closed, const Value& change) const {
    return hermitian_part(is_discrete
                              ? ops::solve_discrete_lyapunov({closed.adjoint(), change})[0]
                              : ops::solve_continuous_lyapunov({closed.adjoint(), -change})[0]);
  }

  /// The unit of x in which the Hamiltonian's two corners are of one size.
  [[nodiscard]] Value unit() const {
    const auto or_else = [](const Value& x, const Value& other) {
      const Value is_finite = map(F::less, x, number(x, std::numeric_limits<double>::infinity()));
      return where(where(is_finite, x), x, other);
    };
    const Value state = size_of(q);
    const Value fallback = or_else(state, number(state, 1));
    if (!b) return fallback;
    const Value input = map(F::divide, map(F::divide, size_of(r), size_of(b)), size_of(b)) +
                        (is_discrete ? state : Value());
    return or_else(multiply(map(F::sqrt, state), map(F::sqrt, input)), or_else(input, fallback));
  }

  /// For x / unit.
  [[nodiscard]] Value hamiltonian(const Value& unit) const {
    const Index n = a.rows(), m = b ? b.cols() : 0;
    const Value reciprocal = map(F::divide, number(unit, 1), unit);
    const Value own_q = scaled(q, reciprocal), own_r = r ? scaled(r, reciprocal) : r;
    const auto beside = [&](const Value& left, const Value& right) {
      return concatenate({or_zeros(*a.graph, left, {a.dtype(), {right.rows(), n}}), right},
                         kMaxItemRank - 1);
    };
    const Value none = zeros(*a.graph, a.type());
    if (!is_discrete) {
      const Value g = b ? b * ops::solve({own_r, b.adjoint()})[0] : none;
      return join(beside(a, -g), beside(-own_q, -a.adjoint()), 2 * n);
    }
    // Cayley's transform of the pencil [a 0 b; -q I 0; 0 0 r] - λ [I 0 0; 0 aᴴ 0; 0 -bᴴ 0], which
    // inverts neither a nor r. It is I - 2 (sum of the two)⁻¹ (the second).
    const Value one = identity(a, n);
    Value second = join(beside(one, none), beside({}, a.adjoint()), 2 * n);
    Value total = join(beside(a, none), beside(-own_q, one), 2 * n) + second;
    if (b) {
      const Value last = beside({}, -b.adjoint());
      second = join(second, last, 2 * n + m);
      total = join_columns(join(total, last, 2 * n + m), join(join(b, {}, 2 * n), own_r, 2 * n + m),
                           2 * n + m);
    }
    return identity(a, 2 * n) - 2.0F * split(ops::solve({total, second})[0], 2 * n).first;
  }

  /// Whether each eigenvalue is inside the region of stability.
  [[nodiscard]] Value is_stable(const Value& closed) const {
    const Index n = closed.rows();
    const Value w = window(complex_schur(closed.adjoint())[0], {0, {1, n}, {0, 0, 0, n + 1}});
    const Value re = real(w);
    const Value outward = is_discrete ? map(F::hypot, re, imag(w)) - number(re, 1) : re;
    const Value count = sum(where(map(F::less, outward, number(re, 0)), number(re, 1)), 1, 1);
    return map(F::equal, count, number(count, static_cast<double>(n)));
  }
};

}  // namespace

Value riccati_solution(bool is_discrete, const Values& operands) {
  const Index n = operands[0].rows();
  if (n == 0) return {};
  const Riccati equation(is_discrete, operands);
  const Value a = equation.a;
  const Value unit = multiply(equation.unit(), equation.one_if_finite());
  const Value sign = schur_function(equation.hamiltonian(unit), TriangularTask::Goal::sign);
  // (sign + I) [I; x] = 0
  const auto [left, right] = split_columns(sign + identity(a, 2 * n), n);
  const Values factors = ops::qr({right});
  const Value solved = ops::solve_triangular({factors[1], factors[0].adjoint() * left},
                                             {.triangle = Triangle::upper})[0];
  const Value first = scaled(hermitian_part(-solved), unit);

  // Residuals are in double precision: in single, their rounding would pass for convergence.
  const DType wide = is_complex(a.dtype()) ? DType::complex128 : DType::float64;
  Values widened;
  for (const Value& operand : operands) widened.push_back(as_type(operand, wide));
  const Riccati precise(is_discrete, widened);
  Value x = as_type(first, wide), closed, step;
  for (int i = 0; i < 2; ++i) {
    const Value k = precise.gain(x);
    closed = as_type(precise.a - precise.b * k, a.dtype());
    step = equation.correction(closed, as_type(precise.residual(x, k), a.dtype()));
    x = x + as_type(step, wide);
  }
  // The next step would be about the square of the last. To divide by the verdict fails the item.
  const Value tolerance = number(unit, std::pow(epsilon(a.dtype()), 0.25));
  const Value has_settled = map(F::less_equal, size_of(step), multiply(size_of(first), tolerance));
  const Value verdict = where(equation.is_stable(closed), where(has_settled, number(unit, 1)));
  return scaled(as_type(x, a.dtype()), ops::inv({verdict})[0]);
}

// The terms in dk cancel, since k is optimal.
Value riccati_tangent(bool is_discrete, const Point& at, const Values& d) {
  if (at.inputs[0].rows() == 0) return {};
  const Riccati equation(is_discrete, at.inputs);
  const Value x = at.results[0], k = equation.gain(x);
  const Value closed = equation.a - equation.b * k;
  const Value cross = (is_discrete ? closed.adjoint() * x : x) * (d[0] - d[1] * k);
  const Value change = d[2] + k.adjoint() * d[3] * k + 2.0F * hermitian_part(cross);
  return change ? equation.correction(closed, change) : change;
}

}  // namespace lanewise
