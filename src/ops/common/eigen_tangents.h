// What eig and eigvals share: a v = v diag(w), and its tangents.
#pragma once

#include "ir/entries.h"
#include "lanewise/schur_tasks.h"
#include "ops/common/eigen.h"

namespace lanewise {

inline constexpr Operand kComplexEigenvalues{"eigenvalues", "n.", Type::complex};

inline void run_eig(const Call& call, const Job& job) {
  call.run(EigTask{job.inputs[0], job.results[0], job.results[1], job.status});
}

/// With m = v⁻¹ da v, dw is the diagonal of m, and dv = v c for cᵢⱼ = mᵢⱼ / (wⱼ - wᵢ).
///
/// Where tied eigenvalues have independent vectors, a first derivative may still exist. `quotient`
/// by zero, which is NaN unless it divides zero, finds that in both modes. Any other tie is NaN.
class EigenTangents {
 public:
  EigenTangents(const Point& at, const Values& pairs, const Value& da)
      : w_(pairs[0]), v_(pairs[1]) {
    const Value left = ops::inv({v_})[0];
    const Value errors = error_bounds(at.inputs[0], left);
    const Value identity = masked(constant(1, n(), n()), kDiagonal);
    gaps_ = differences(w_) + as_type(identity, w_.dtype());
    const Value reach = kMargin * (square(errors) + square(errors.transposed()));
    apart_ = map(EntryFunction::maximum, one_if_less(reach, modulus(gaps_)), identity);
    const Value tied = constant(1, n(), n()) - apart_;
    const Value ties = sum(tied, 1, n());
    alone_ = one_if_less(ties, constant(1, 1, n()));

    const Value conditions = sum(modulus(left), n(), 1).transposed();
    const Value may_tie =
        one_if_less(conditions, constant(at.first_order ? kWorstCondition * n() : 0, 1, n()));
    const Value faults = sum(multiply(ties, constant(1, 1, n()) - may_tie), 1, 1);
    m_ = multiply(left, one_or_nan(one_if_less(faults, constant(1, 1, 1)))) *
         (as_type(da, v_.dtype()) * v_);
    mixing_ = ops::quotient({multiply(m_, as_type(tied, m_.dtype())), apart_})[0];
  }

  /// The transpose of the last two terms is NaN where tied values have different gradients.
  [[nodiscard]] Value of_values() const {
    return sum(masked(m_, kDiagonal), n(), 1) + sum(mixing_ - mixing_.transposed(), n(), 1);
  }

  /// v c, less the length and the phase that this gives each column.
  [[nodiscard]] Value of_vectors() const {
    const Value gaps = where(apart_, gaps_, as_type(constant(1, n(), n()), gaps_.dtype()));
    const auto part = [&](const Value& x) {  // of 1 / gaps, without squaring them
      const Value size = modulus(gaps);
      return multiply(map(EntryFunction::divide, map(EntryFunction::divide, x, size), size),
                      apart_);
    };
    const Value inverses = masked(complex_of(part(real(gaps)), -part(imag(gaps))), kOffDiagonal);
    const Value dv = v_ * (multiply(m_, inverses) + mixing_);
    const Value growth = real(sum(multiply(dv, v_.conjugated()), 1, n()));
    const Value kept = dv - multiply(v_, as_type(growth, v_.dtype()) + gained_phases(v_, dv));
    return ops::quotient({kept, square(alone_)})[0];
  }

  /// The permutation that takes w to the same eigenvalues from another run, where rounding may have
  /// ordered equal real parts otherwise. A row is NaN unless its value is clearly nearest to one.
  [[nodiscard]] Value permutation_to(const Value& others) const {
    const Value ones = constant(1, n(), n());
    const Value crowding =
        sum(masked(map(EntryFunction::divide, ones, modulus(gaps_)), kOffDiagonal), 1, n());
    const Value is_near =
        one_if_less(multiply(modulus(differences(others)), crowding), 0.5F * ones);
    const Value matches = where(square(modulus(w_ - others)), is_near, masked(ones, kDiagonal));
    return multiply(as_type(matches, w_.dtype()), one_or_nan(sum(matches, n(), 1)));
  }

 private:
  static constexpr Weights kOffDiagonal{1, 0, 1};
  /// Two eigenvalues are tied if they are within this many times the sum of their error bounds.
  static constexpr float kMargin = 8;
  /// Vectors count as independent while the sum of a row of |v⁻¹| is under n times this.
  static constexpr double kWorstCondition = 32;

  [[nodiscard]] Index n() const { return w_.rows(); }

  [[nodiscard]] Value constant(double number, Index rows, Index cols) const {
    return filled(*w_.graph, {real_type(w_.dtype()), {rows, cols}}, number);
  }

  /// A row or a column, repeated.
  [[nodiscard]] Value square(const Value& x) const { return broadcast(x, n(), n()); }

  /// wⱼ - xᵢ.
  [[nodiscard]] Value differences(const Value& x) const {
    return square(w_.transposed()) - square(x);
  }

  static Value one_if_less(const Value& x, const Value& y) {
    return as_type(map(EntryFunction::less, x, y), x.dtype());
  }

  [[nodiscard]] Value one_or_nan(const Value& condition) const {
    const auto like = [&](double x) { return constant(x, condition.rows(), condition.cols()); };
    return as_type(where(condition, like(1), like(std::numeric_limits<double>::quiet_NaN())),
                   w_.dtype());
  }

  static Value modulus(const Value& x) {
    return is_complex(x.dtype()) ? map(EntryFunction::hypot, real(x), imag(x))
                                 : map(EntryFunction::abs, x);
  }

  /// To first order wⱼ is off by up to Σₖ |leftⱼₖ| (|a v - v diag(w)| + eps |a| |v|)ₖⱼ. No scaling
  /// of the coordinates changes that, and for a defective eigenvalue it exceeds the gap.
  [[nodiscard]] Value error_bounds(const Value& a, const Value& left) const {
    const auto eps = static_cast<float>(epsilon(a.dtype()));
    const Value residual = as_type(a, v_.dtype()) * v_ - multiply(v_, w_.transposed());
    const Value slack = modulus(residual) + (eps * modulus(a)) * modulus(v_);
    return sum(multiply(modulus(left).transposed(), slack), 1, n());
  }

  Value w_, v_;
  Value gaps_;   // wⱼ - wᵢ, but 1 on the diagonal
  Value apart_;  // 0 where wᵢ and wⱼ are tied, and otherwise 1
  Value alone_;  // a row: 1 where wⱼ is tied with none
  Value m_;
  Value mixing_;  // NaN where m joins tied values, and otherwise 0
};

}  // namespace lanewise
