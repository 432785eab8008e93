// Real and complex arithmetic. Every fused multiply-add is spelled out and the compiler adds none,
// so the emulated kernels round as the device's do.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>

#include "backends/cuda/device/simt.cuh"

namespace lanewise::gpu {

template <class R>
__host__ __device__ R real_part(R value) {
  return value;
}
template <class R>
__host__ __device__ R real_part(Complex<R> value) {
  return value.re;
}

template <class R>
__device__ R imag_part(R /*value*/) {
  return 0;
}
template <class R>
__device__ R imag_part(Complex<R> value) {
  return value.im;
}

template <class T>
using Real = decltype(real_part(T{}));
template <class T>
inline constexpr bool kIsComplex = !std::same_as<T, Real<T>>;
/// An unsigned integer as wide as a real part.
template <class T>
using Bits = std::conditional_t<sizeof(Real<T>) == 4, std::uint32_t, std::uint64_t>;

template <class T>
__host__ __device__ T from_parts(Real<T> re, [[maybe_unused]] Real<T> im = 0) {
  if constexpr (kIsComplex<T>) {
    return {re, im};
  } else {
    return re;
  }
}

template <class R>
__device__ Complex<R> operator-(Complex<R> a) {
  return {-a.re, -a.im};
}
template <class R>
__device__ Complex<R> operator+(Complex<R> a, Complex<R> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class R>
__device__ Complex<R> operator-(Complex<R> a, Complex<R> b) {
  return {a.re - b.re, a.im - b.im};
}
template <class R>
__device__ Complex<R> operator*(Complex<R> a, R b) {
  return {a.re * b, a.im * b};
}
template <class R>
__device__ Complex<R> operator*(Complex<R> a, Complex<R> b) {
  return {std::fma(a.re, b.re, -(a.im * b.im)), std::fma(a.re, b.im, a.im * b.re)};
}

/// c + a b.
template <class T>
__device__ T plus_product(T c, T a, T b) {
  if constexpr (kIsComplex<T>) {
    return {std::fma(-a.im, b.im, std::fma(a.re, b.re, c.re)),
            std::fma(a.im, b.re, std::fma(a.re, b.im, c.im))};
  } else {
    return std::fma(a, b, c);
  }
}

/// c + a b, for a real b.
template <class T>
__device__ T plus_scaled(T c, T a, Real<T> b) {
  return from_parts<T>(std::fma(real_part(a), b, real_part(c)),
                       std::fma(imag_part(a), b, imag_part(c)));
}

/// c - a b.
template <class T>
__device__ T minus_product(T c, T a, T b) {
  return plus_product(c, -a, b);
}

template <class T>
__device__ T conjugate(T value, bool wanted = true) {
  return from_parts<T>(real_part(value), wanted ? -imag_part(value) : imag_part(value));
}

template <class T>
__device__ bool is_zero(T value) {
  return real_part(value) == 0 && imag_part(value) == 0;
}
template <class T>
__device__ bool is_nan(T value) {
  return std::isnan(real_part(value)) || std::isnan(imag_part(value));
}
template <class T>
__device__ bool is_finite(T value) {
  return std::isfinite(real_part(value)) && std::isfinite(imag_part(value));
}

template <class T>
__device__ T not_a_number() {
  const auto nan = std::numeric_limits<Real<T>>::quiet_NaN();
  return from_parts<T>(nan, nan);
}

template <class T>
__device__ Real<T> modulus(T value) {
  if constexpr (kIsComplex<T>) {
    return std::hypot(value.re, value.im);
  } else {
    return std::abs(value);
  }
}

template <class T>
__device__ Real<T> squared_modulus(T value) {
  const Real<T> square = real_part(value) * real_part(value);
  return kIsComplex<T> ? std::fma(imag_part(value), imag_part(value), square) : square;
}

/// |re| + |im|.
template <class T>
__device__ Real<T> sum_of_parts(T value) {
  const Real<T> size = std::abs(real_part(value));
  return kIsComplex<T> ? size + std::abs(imag_part(value)) : size;
}

template <class T>
__device__ Real<T> larger_part(T value) {
  if constexpr (kIsComplex<T>) {
    return std::fmax(std::abs(value.re), std::abs(value.im));
  } else {
    return std::abs(value);
  }
}

/// The largest real or imaginary part seen. By their bits, NaN is larger than infinity.
template <class T>
struct Largest {
  Bits<T> bits = 0;

  __device__ void see(T value) {
    bits = std::max(bits, same_bits<Bits<T>>(std::abs(real_part(value))));
    if constexpr (kIsComplex<T>) bits = std::max(bits, same_bits<Bits<T>>(std::abs(value.im)));
  }
  [[nodiscard]] __device__ Real<T> value() const { return same_bits<Real<T>>(bits); }
  /// Zero unless the value is finite and above zero.
  [[nodiscard]] __device__ int exponent() const {
    return bits != 0 && is_finite(value()) ? std::ilogb(value()) : 0;
  }
};

/// |re| + |im| as an integer of the same order, in which all NaNs are equal and largest.
template <class T>
__device__ Bits<T> pivot_key(T value) {
  if constexpr (kIsComplex<T>) {
    const Real<T> size = sum_of_parts(value);
    if (std::isinf(size)) {  // half the sum is not, and its exponent's bits have room for one more
      const Real<T> half = std::abs(value.re) / 2 + std::abs(value.im) / 2;
      return same_bits<Bits<T>>(half) + (Bits<T>{1} << (std::numeric_limits<Real<T>>::digits - 1));
    }
    return std::isnan(size) ? ~Bits<T>{0} : same_bits<Bits<T>>(size);
  } else {
    constexpr Bits<T> kAllButSign = ~Bits<T>{0} >> 1U;
    const Bits<T> least_nan = same_bits<Bits<T>>(std::numeric_limits<T>::infinity()) + 1;
    return std::min(same_bits<Bits<T>>(value) & kAllButSign, least_nan);
  }
}

/// The root of a Cholesky pivot. NaN marks one that is not positive.
template <std::floating_point R>
__device__ R root_of_pivot(R pivot) {
  return pivot > 0 ? std::sqrt(pivot) : not_a_number<R>();
}

/// 1 / √x, to within an ulp. For float, a Newton step mends the hardware's estimate.
__device__ inline float reciprocal_root(float x) {
  const float rough = rsqrtf(x);
  return std::fma(std::fma(-x * rough, rough, 1.0F), 0.5F * rough, rough);
}
__device__ inline double reciprocal_root(double x) { return rsqrt(x); }

/// value 2^exponent, for any exponent.
template <class T>
__device__ T times_power_of_two(T value, int exponent) {
  if constexpr (kIsComplex<T>) {
    return {std::scalbn(value.re, exponent), std::scalbn(value.im, exponent)};
  } else {
    return std::scalbn(value, exponent);
  }
}

/// Multiplies many values by 2^exponent, which may be the exponent of any number or its negative.
/// It is two normal factors, of which the one that is nearer to 1 comes first.
template <class R>
class PowerOfTwo {
 public:
  __device__ explicit PowerOfTwo(int exponent) {
    const int most = std::min(std::max(exponent, 1 - kBias), int{kBias});
    first_ = normal(exponent - most);
    second_ = normal(most);
  }

  template <class T>
  [[nodiscard]] __device__ T times(T value) const {
    return value * first_ * second_;
  }

 private:
  static constexpr int kBias = std::numeric_limits<R>::max_exponent - 1;

  __device__ static R normal(int exponent) {
    return same_bits<R>(static_cast<Bits<R>>(kBias + exponent)
                        << (std::numeric_limits<R>::digits - 1));
  }

  R first_, second_;
};

/// The power of two that brings a value into (1/2, 1], or as near as a normal number can.
template <class T>
struct Rescaling {
  int exponent;    ///< of the value
  Real<T> factor;  ///< 2^-exponent

  __device__ explicit Rescaling(T value) {
    constexpr int kFraction = std::numeric_limits<Real<T>>::digits - 1;
    constexpr int kBias = std::numeric_limits<Real<T>>::max_exponent - 1;
    const auto bits = same_bits<Bits<T>>(larger_part(value));
    const auto ceiling = static_cast<int>((bits + ((Bits<T>{1} << kFraction) - 1)) >> kFraction);
    exponent = std::min(std::max(ceiling - kBias, 1 - kBias), kBias - 1);
    factor = same_bits<Real<T>>(static_cast<Bits<T>>(kBias - exponent) << kFraction);
  }
};

__device__ inline double reciprocal_estimate(double x) { return 1 / x; }

/// a / b, from an estimate of 1 / b. An infinite quotient comes out as NaN.
template <class R>
__device__ R newton_quotient(R a, R b, R reciprocal) {
  const R rough = a * reciprocal;
  return std::fma(std::fma(-rough, b, a), reciprocal, rough);
}

/// Divides many values by one. Rescaled first, the reciprocal neither overflows nor underflows, and
/// one Newton step makes the product a true quotient, so that equal rows cancel exactly. The
/// hardware's own division would take a slow path for every zero. Zero divides as one does.
template <class T>
class Divisor {
 public:
  Divisor() = default;
  __device__ explicit Divisor(T value) {
    if (is_zero(value)) value = from_parts<T>(1);
    factor_ = Rescaling<T>(value).factor;
    z_ = value * factor_;
    if constexpr (kIsComplex<T>) {
      denominator_ = z_.re * z_.re + z_.im * z_.im;
      if (std::isinf(denominator_)) z_ = {0, 0};
    } else {
      denominator_ = z_;
    }
    reciprocal_ = reciprocal_estimate(denominator_);
  }

  [[nodiscard]] __device__ T divide(T value) const {
    const T a = value * factor_;
    if constexpr (kIsComplex<T>) {  // no product is fused, so that those of a = z cancel exactly
      return {quotient(a.re * z_.re + a.im * z_.im), quotient(a.im * z_.re - a.re * z_.im)};
    } else {
      return quotient(a);
    }
  }

 private:
  [[nodiscard]] __device__ Real<T> quotient(Real<T> numerator) const {
    const Real<T> refined = newton_quotient(numerator, denominator_, reciprocal_);
    return std::isnan(refined) ? numerator * reciprocal_ : refined;
  }

  T z_;
  Real<T> factor_, denominator_, reciprocal_;
};

/// Calls `use(divide)`, for values that are no larger than the divisor or may as well be NaN if
/// they overflow. A real divisor of moderate size needs none of a `Divisor`'s care.
template <class T, class Use>
__device__ __forceinline__ void dividing_by(T divisor, Use use) {
  if constexpr (!kIsComplex<T>) {
    if (std::abs(divisor) > T{0x1p-60} && std::abs(divisor) < T{0x1p60}) {
      const T reciprocal = reciprocal_estimate(divisor);
      return use([=](T value) { return newton_quotient(value, divisor, reciprocal); });
    }
  }
  use([careful = Divisor<T>(divisor)](T value) { return careful.divide(value); });
}

/// value / divisor, part by part.
template <class T>
__device__ T divide_parts(T value, const Divisor<Real<T>>& divisor) {
  if constexpr (kIsComplex<T>) {
    return {divisor.divide(value.re), divisor.divide(value.im)};
  } else {
    return divisor.divide(value);
  }
}

template <class T>
__device__ T divide_parts(T value, Real<T> divisor) {
  return from_parts<T>(real_part(value) / divisor, kIsComplex<T> ? imag_part(value) / divisor : 0);
}

template <class T>
struct Two {
  T first, second;
};

/// mantissa 2^exponent: a product of any length that neither overflows nor underflows.
template <class T>
struct Scaled {
  T mantissa;
  int exponent;

  __device__ static Scaled of(T value, int exponent = 0) {
    const Rescaling<T> rescaling(value);
    return {value * rescaling.factor, exponent + rescaling.exponent};
  }
  __device__ Scaled operator*(const Scaled& other) const {
    return of(mantissa * other.mantissa, exponent + other.exponent);
  }
};

}  // namespace lanewise::gpu
