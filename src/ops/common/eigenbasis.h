// What eig and eigvals share: a v = v diag(w), and a tangent of a in that basis.
#pragma once

#include "ir/entries.h"
#include "lanewise/schur_tasks.h"
#include "ops/common/eigen.h"

namespace lanewise {

inline constexpr Operand kComplexEigenvalues{"eigenvalues", "n.", Type::complex};

inline void run_eig(const Call& call, const Job& job) {
  call.run(EigTask{job.inputs[0], job.results[0], job.results[1], job.status});
}

class Eigenbasis {
 public:
  Eigenbasis(const Value& a, const Value& w, const Value& v) : w_(w), v_(v) {
    // The identity stands in for the gaps on the diagonal.
    const Value identity = masked(constant(1, n(), n()), kDiagonal);
    const Value gaps = differences(w) + as_type(identity, w.dtype());
    const Value distance = modulus(gaps);
    const auto over_distance = [&](const Value& x) {
      return map(EntryFunction::divide, x, distance);
    };
    const auto part = [&](const Value& x) { return over_distance(over_distance(x)); };
    inverse_gaps_ = masked(complex_of(part(real(gaps)), -part(imag(gaps))), kOffDiagonal);
    crowding_ = sum(masked(over_distance(constant(1, n(), n())), kOffDiagonal), 1, n());
    left_ = unless_tied(a, ops::inv({v})[0]);
  }

  /// v⁻¹ da v, whose diagonal is dw. It is NaN throughout if two eigenvalues are tied.
  [[nodiscard]] Value transformed(const Value& da) const {
    return left_ * (as_type(da, v_.dtype()) * v_);
  }

  [[nodiscard]] static Value diagonal(const Value& m) {
    return sum(masked(m, kDiagonal), m.rows(), 1);
  }

  /// dv = v c with cᵢⱼ = mᵢⱼ / (wⱼ - wᵢ), less the length and the phase that this gives a column.
  [[nodiscard]] Value vector_tangents(const Value& m) const {
    const Value dv = v_ * multiply(m, inverse_gaps_);
    const Value growth = real(sum(multiply(dv, v_.conjugated()), 1, n()));
    return dv - multiply(v_, as_type(growth, v_.dtype()) + gained_phases(v_, dv));
  }

  /// The permutation that takes w to the same eigenvalues from another run, where rounding may have
  /// ordered equal real parts otherwise. A row is NaN if its value is near none.
  [[nodiscard]] Value permutation_to(const Value& others) const {
    const Value offsets = multiply(modulus(differences(others)), crowding_);
    const Value is_near = map(EntryFunction::less, offsets, constant(0.5, n(), n()));
    const Value matches = as_type(is_near, offsets.dtype());
    return as_type(multiply(matches, one_or_nan(sum(matches, n(), 1))), w_.dtype());
  }

 private:
  static constexpr Weights kOffDiagonal{1, 0, 1};
  /// Eigenvalues are tied if they are within this many times their error bounds.
  static constexpr float kMargin = 16;

  [[nodiscard]] Index n() const { return w_.rows(); }

  [[nodiscard]] Value constant(double number, Index rows, Index cols) const {
    return filled(*w_.graph, {real_type(w_.dtype()), {rows, cols}}, number);
  }

  [[nodiscard]] Value one_or_nan(const Value& condition) const {
    const auto like = [&](double x) { return constant(x, condition.rows(), condition.cols()); };
    return where(condition, like(1), like(std::numeric_limits<double>::quiet_NaN()));
  }

  /// wⱼ - xᵢ.
  [[nodiscard]] Value differences(const Value& x) const {
    return broadcast(w_.transposed(), n(), n()) - broadcast(x, n(), n());
  }

  static Value modulus(const Value& x) {
    return is_complex(x.dtype()) ? map(EntryFunction::hypot, real(x), imag(x))
                                 : map(EntryFunction::abs, x);
  }

  /// To first order wⱼ is off by up to Σₖ |leftⱼₖ| (|a v - v diag(w)| + eps |a| |v|)ₖⱼ. No scaling
  /// of the coordinates changes that bound, and for a defective eigenvalue it exceeds the gap.
  [[nodiscard]] Value unless_tied(const Value& a, const Value& left) const {
    const auto eps = static_cast<float>(epsilon(a.dtype()));
    const Value residual = as_type(a, v_.dtype()) * v_ - multiply(v_, w_.transposed());
    const Value slack = modulus(residual) + (eps * modulus(a)) * modulus(v_);
    const Value errors = sum(multiply(modulus(left).transposed(), slack), 1, n());
    const Value is_apart =
        map(EntryFunction::less, multiply(errors, crowding_), constant(1 / kMargin, 1, n()));
    const Value factor = sum(one_or_nan(is_apart), 1, 1);
    return multiply(left,
                    as_type(one_or_nan(map(EntryFunction::equal, factor, factor)), v_.dtype()));
  }

  Value w_, v_;
  Value inverse_gaps_;  // 1 / (wⱼ - wᵢ), and 0 on the diagonal
  Value crowding_;      // Σᵢ 1 / |wⱼ - wᵢ|, a row
  Value left_;          // v⁻¹
};

}  // namespace lanewise
