// Numbers with the precision of a double, whose exponent is carried apart and never runs out.
#pragma once

#include <algorithm>
#include <cmath>
#include <compare>
#include <complex>
#include <concepts>
#include <numbers>

namespace lanewise::textbook {

/// mantissa 2^(512 steps). A mantissa stays within 2^±256, so no operation on two overflows, and
/// the steps are so long that most sums need no shift.
class Unbounded {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): a number, for code written for double
  Unbounded(double value = 0) : Unbounded(value, 0) {}

  template <std::floating_point Real>
  explicit operator Real() const {
    return static_cast<Real>(shifted(mantissa_, steps_));
  }

  friend Unbounded operator-(Unbounded a) { return {-a.mantissa_, a.steps_}; }
  friend Unbounded operator+(Unbounded a, Unbounded b) {
    const int steps = common_steps(a, b);
    return {a.at(steps) + b.at(steps), steps};
  }
  friend Unbounded operator-(Unbounded a, Unbounded b) { return a + -b; }
  friend Unbounded operator*(Unbounded a, Unbounded b) {
    return {a.mantissa_ * b.mantissa_, a.steps_ + b.steps_};
  }
  friend Unbounded operator/(Unbounded a, Unbounded b) {
    return {a.mantissa_ / b.mantissa_, a.steps_ - b.steps_};
  }
  friend std::partial_ordering operator<=>(Unbounded a, Unbounded b) {
    const int steps = common_steps(a, b);
    return a.at(steps) <=> b.at(steps);
  }
  friend bool operator==(Unbounded a, Unbounded b) { return std::is_eq(a <=> b); }

  friend Unbounded sqrt(Unbounded a) {
    return {std::sqrt(shifted(a.mantissa_, a.steps_ % 2)), a.steps_ / 2};
  }
  friend double log(Unbounded a) {
    return std::log(a.mantissa_) + a.steps_ * (kStep * std::numbers::ln2);
  }
  friend Unbounded abs1(Unbounded a) { return {std::abs(a.mantissa_), a.steps_}; }
  friend Unbounded real(Unbounded a) { return a; }
  friend Unbounded norm(Unbounded a) { return a * a; }
  friend Unbounded conjugate(Unbounded a) { return a; }

 private:
  static constexpr int kStep = 512;

  Unbounded(double mantissa, int steps) : mantissa_(mantissa), steps_(steps) {
    if (mantissa == 0 || !std::isfinite(mantissa)) steps_ = 0;
    for (; std::abs(mantissa_) >= 0x1p256 && !std::isinf(mantissa_); ++steps_)
      mantissa_ *= 0x1p-512;
    for (; std::abs(mantissa_) < 0x1p-256 && mantissa_ != 0; --steps_) mantissa_ *= 0x1p512;
  }

  /// Three steps take any mantissa out of a double's range.
  static double shifted(double mantissa, int steps) {
    return steps == 0 ? mantissa : std::ldexp(mantissa, kStep * std::clamp(steps, -3, 3));
  }
  static int common_steps(Unbounded a, Unbounded b) {
    if (a.mantissa_ == 0) return b.steps_;
    return b.mantissa_ == 0 ? a.steps_ : std::max(a.steps_, b.steps_);
  }
  [[nodiscard]] double at(int steps) const { return shifted(mantissa_, steps_ - steps); }

  double mantissa_;
  int steps_;
};

/// `std::complex` is defined only for the built-in types.
struct UnboundedComplex {
  using Self = UnboundedComplex;

  // NOLINTBEGIN(google-explicit-constructor): it converts as std::complex does
  UnboundedComplex(Unbounded real = 0, Unbounded imag = 0) : re(real), im(imag) {}
  UnboundedComplex(double real) : re(real) {}
  template <class Real>
  UnboundedComplex(std::complex<Real> z) : re(z.real()), im(z.imag()) {}
  // NOLINTEND(google-explicit-constructor)

  template <class Real>
  explicit operator std::complex<Real>() const {
    return {static_cast<Real>(re), static_cast<Real>(im)};
  }

  friend Self operator-(Self a) { return {-a.re, -a.im}; }
  friend Self operator-(Self a, Self b) { return {a.re - b.re, a.im - b.im}; }
  friend Self operator*(Self a, Self b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  /// Exactly 1 for a = b.
  friend Self operator/(Self a, Self b) { return a * conjugate(b) / norm(b); }
  friend Self operator/(Self a, Unbounded b) { return {a.re / b, a.im / b}; }
  friend bool operator==(const Self& a, const Self& b) = default;

  friend Unbounded abs1(Self a) { return abs1(a.re) + abs1(a.im); }
  friend Unbounded real(Self a) { return a.re; }
  friend Unbounded norm(Self a) { return norm(a.re) + norm(a.im); }
  friend Self conjugate(Self a) { return {a.re, -a.im}; }

  Unbounded re, im;
};

// The rest of what algorithms.h asks of a number.

template <class T>
concept IsUnbounded = std::same_as<T, Unbounded> || std::same_as<T, UnboundedComplex>;

template <IsUnbounded T>
void operator-=(T& a, T b) {
  a = a - b;
}

template <IsUnbounded T>
void operator*=(T& a, T b) {
  a = a * b;
}

template <IsUnbounded T, IsUnbounded Divisor>
void operator/=(T& a, Divisor b) {
  a = a / b;
}

template <IsUnbounded T>
T quotient(T a, T z) {
  return a / z;
}

template <IsUnbounded T>
bool outranks(T a, T b) {
  return abs1(b) >= 0 && !(abs1(a) <= abs1(b));
}

}  // namespace lanewise::textbook
