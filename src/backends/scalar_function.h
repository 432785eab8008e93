// A function of eigenvalues and its divided differences, in forms that do not cancel.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "backends/number.h"
#include "lanewise/eigen_tasks.h"

namespace lanewise {

/// mantissa 2^exponent, for a sum whose terms may be beyond the range of a double.
struct Scaled {
  double mantissa, exponent;

  LANEWISE_ON_ANY_DEVICE void add(Scaled term) {
    if (term.mantissa == 0) return;
    const double common = std::max(exponent, term.exponent);
    mantissa = Scaled{mantissa, exponent - common}.rounded() +
               Scaled{term.mantissa, term.exponent - common}.rounded();
    exponent = common;
  }
  [[nodiscard]] LANEWISE_ON_ANY_DEVICE double rounded() const {
    return std::ldexp(mantissa, static_cast<int>(std::clamp(exponent, -4096.0, 4096.0)));
  }
};

class ScalarFunction {
  using Kind = SpectrumTask::Function;

 public:
  /// Of a SpectrumTask or an OverflowTask.
  template <class Task>
  LANEWISE_ON_ANY_DEVICE explicit ScalarFunction(const Task& task)
      : kind_(task.function),
        p_(kind_ == Kind::power ? task.power : 0),
        tolerance_(task.tolerance),
        is_integer_(kind_ == Kind::power && p_ == std::trunc(p_)) {}

  /// x, or zero if it is negative by the rounding of a matrix of this `norm`, or NaN outside the
  /// domain.
  [[nodiscard]] LANEWISE_ON_ANY_DEVICE double admitted(double x, double norm) const {
    const double slack = tolerance_ * norm;
    if (kind_ == Kind::exp) return x;
    if (is_integer_ ? p_ >= 0 || x != 0 : x > 0) return x;
    return !is_integer_ && p_ > 0 && x >= -slack ? 0 : std::numeric_limits<double>::quiet_NaN();
  }

  LANEWISE_ON_ANY_DEVICE double operator()(double x) const {
    if (kind_ != Kind::power) return kind_ == Kind::log ? std::log(x) : std::exp(x);
    if (std::abs(p_) != 0.5) return std::pow(x, p_);
    return p_ > 0 ? std::sqrt(x) : 1 / std::sqrt(x);
  }

  /// f(x 2^shift), whatever its size. NaN stays NaN.
  [[nodiscard]] LANEWISE_ON_ANY_DEVICE Scaled scaled(double x, int shift) const {
    if (std::isnan(x)) return {x, 0};
    if (kind_ == Kind::log) return {std::log(x) + shift * std::numbers::ln2, 0};
    const double whole = std::ldexp(x, shift);
    if (const double y = (*this)(whole); shift == 0 && std::isfinite(y)) return {y, 0};
    const bool is_exp = kind_ == Kind::exp;
    const double sign = !is_exp && x < 0 && std::trunc(p_ / 2) != p_ / 2 ? -1 : 1;
    const double fourth_root =
        is_exp ? std::exp(whole / 4) : std::pow(std::abs(x), p_ / 4) * std::exp2(p_ / 4 * shift);
    if (!std::isfinite(fourth_root)) {  // so large that only its order among the others matters
      const double log2 =
          is_exp ? whole * std::numbers::log2e : p_ * (std::log2(std::abs(x)) + shift);
      return {sign, std::min(log2, std::numeric_limits<double>::max())};
    }
    int exponent = 0;
    const double m = std::frexp(fourth_root, &exponent);
    return {sign * (m * m) * (m * m), 4.0 * exponent};
  }

  /// How far a difference may cancel, for results of this type and order.
  template <class Real>
  static constexpr double loss(int order) {
    return sizeof(Real) < sizeof(double) && order == 1 ? 0x1p-24 : 0.25;
  }

  /// f[a, b], given f(a) and f(b). Their difference may cancel to `loss` times their size.
  [[nodiscard]] LANEWISE_ON_ANY_DEVICE double first(double a, double b, double fa, double fb,
                                                    double loss) const {
    if (std::abs(fa - fb) > loss * std::max(std::abs(fa), std::abs(fb))) return (fa - fb) / (a - b);
    if (kind_ == Kind::exp) {
      const double gap = std::abs(a - b);
      return std::max(fa, fb) * (gap == 0 ? 1 : -std::expm1(-gap) / gap);
    }
    if (a == b) return kind_ == Kind::log ? 1 / a : p_ == 0 ? 0 : p_ * std::pow(a, p_ - 1);
    if (a == 0 || b == 0 || (a < 0) != (b < 0)) return (fa - fb) / (a - b);
    if (std::abs(fa) < std::abs(fb)) {
      std::swap(a, b);
      fa = fb;
    }
    const bool near = std::abs(b - a) < std::abs(a) / 2;
    const double log_ratio = near ? std::log1p((b - a) / a) : std::log(b / a);
    return (kind_ == Kind::log ? log_ratio : fa * std::expm1(p_ * log_ratio)) / (b - a);
  }

  /// f[a, b, c] for a <= b <= c, given f[a, b] and f[b, c].
  [[nodiscard]] LANEWISE_ON_ANY_DEVICE double second(double a, double b, double c, double fab,
                                                     double fbc) const {
    // f changes its character over about this distance.
    const double reach = kind_ == Kind::exp ? 1 : std::abs(b) / std::max(1.0, std::abs(p_));
    if (c - a > reach / 8) return (fbc - fab) / (c - a);
    if (kind_ == Kind::power && p_ * (p_ - 1) == 0) return 0;

    // Taylor's series about b: the k-th coefficient beyond the second, times Σ uⁱ vᵏ⁻ⁱ.
    const double unit = kind_ == Kind::exp || b == 0 ? 1 : b;
    const double u = (a - b) / unit;
    const double v = (c - b) / unit;
    double coefficient = 1;
    double u_power = 1;
    double products = 1;
    double sum = 1;
    constexpr int kTerms = 20;  // 8⁻²⁰ is below eps
    for (int k = 1; k < kTerms && c > a; ++k) {
      coefficient *= (kind_ == Kind::exp ? 1 : p_ - k - 1) / (k + 2);
      u_power *= u;
      products = products * v + u_power;
      sum += coefficient * products;
    }
    if (kind_ == Kind::exp) return sum * std::exp(b) / 2;
    return sum / 2 * (kind_ == Kind::log ? -1 / b / b : p_ * (p_ - 1) * std::pow(b, p_ - 2));
  }

 private:
  Kind kind_;
  double p_;  // 0 for the logarithm, whose derivatives follow the same recurrence
  double tolerance_;
  bool is_integer_;
};

}  // namespace lanewise
