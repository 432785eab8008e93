// Element types.
#pragma once

#include <bit>
#include <complex>
#include <concepts>
#include <cstdint>
#include <string_view>

namespace lanewise {

enum class DType : std::uint8_t {
  float32,
  float64,
  complex64,
  complex128,
  float16,
  bfloat16,
  int32,
  // For fused functions alone.
  int64,
  boolean,
};

inline constexpr int kDTypeCount = static_cast<int>(DType::boolean) + 1;

/// IEEE binary16, for storage. Conversion rounds to nearest, ties to even.
struct Float16 {
  std::uint16_t bits;

  Float16() = default;
  explicit Float16(float value) noexcept;
  explicit operator float() const noexcept;
};

/// The upper half of a float32, for storage. Conversion rounds to nearest, ties to even.
struct BFloat16 {
  std::uint16_t bits;

  BFloat16() = default;
  explicit BFloat16(float value) noexcept;
  explicit operator float() const noexcept {
    return std::bit_cast<float>(std::uint32_t{bits} << 16U);
  }
};

template <class T>
concept Element =
    std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, std::complex<float>> ||
    std::same_as<T, std::complex<double>> || std::same_as<T, Float16> ||
    std::same_as<T, BFloat16> || std::same_as<T, std::int32_t> || std::same_as<T, std::int64_t> ||
    std::same_as<T, bool>;

template <Element T>
inline constexpr DType dtype_of = std::same_as<T, float>                  ? DType::float32
                                  : std::same_as<T, double>               ? DType::float64
                                  : std::same_as<T, std::complex<float>>  ? DType::complex64
                                  : std::same_as<T, std::complex<double>> ? DType::complex128
                                  : std::same_as<T, Float16>              ? DType::float16
                                  : std::same_as<T, BFloat16>             ? DType::bfloat16
                                  : std::same_as<T, std::int64_t>         ? DType::int64
                                  : std::same_as<T, bool>                 ? DType::boolean
                                                                          : DType::int32;

/// Real or complex floating point.
constexpr bool is_floating(DType dtype) noexcept { return dtype < DType::int32; }

constexpr bool is_complex(DType dtype) noexcept {
  return dtype == DType::complex64 || dtype == DType::complex128;
}

constexpr bool is_half(DType dtype) noexcept {
  return dtype == DType::float16 || dtype == DType::bfloat16;
}

/// The type in which arithmetic on `dtype` is done.
constexpr DType compute_type(DType dtype) noexcept {
  return is_half(dtype) ? DType::float32 : dtype;
}

/// The type of an absolute value.
constexpr DType real_type(DType dtype) noexcept {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::complex64 ? DType::float32 : DType::float64;
}

/// The complex type of the same precision. The half types have none, and get complex64.
constexpr DType complex_type(DType dtype) noexcept {
  return real_type(dtype) == DType::float64 ? DType::complex128 : DType::complex64;
}

/// Bytes per element.
constexpr std::int64_t size_of(DType dtype) noexcept {
  if (is_half(dtype)) return 2;
  if (dtype == DType::boolean) return 1;
  const std::int64_t part = real_type(dtype) == DType::float64 || dtype == DType::int64 ? 8 : 4;
  return is_complex(dtype) ? 2 * part : part;
}

std::string_view to_string(DType dtype) noexcept;

}  // namespace lanewise
