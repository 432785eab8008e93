#include "lanewise/dtype.h"

#include <array>
#include <cmath>

namespace lanewise {
namespace {

constexpr std::uint32_t kSign = 0x8000'0000;
constexpr std::uint32_t kInfinity = 0x7F80'0000;
constexpr std::uint32_t kHalfRebias = (127 - 15) << 23;

/// value / 2^shift, to nearest with ties to even.
constexpr std::uint32_t shift_rounding(std::uint32_t value, std::uint32_t shift) {
  return (value + (1U << (shift - 1)) - 1 + ((value >> shift) & 1U)) >> shift;
}

std::uint32_t half_magnitude(std::uint32_t magnitude) {
  if (magnitude > kInfinity) return 0x7E00;
  const std::uint32_t exponent = magnitude >> 23U;
  if (exponent >= 127 + 16) return 0x7C00;
  if (exponent >= 127 - 14) return shift_rounding(magnitude - kHalfRebias, 13);
  if (exponent < 127 - 25) return 0;
  return shift_rounding((magnitude & 0x7F'FFFFU) | 0x80'0000U, 126 - exponent);  // subnormal
}

}  // namespace

Float16::Float16(float value) noexcept {
  const auto word = std::bit_cast<std::uint32_t>(value);
  bits = static_cast<std::uint16_t>(((word & kSign) >> 16U) | half_magnitude(word & ~kSign));
}

Float16::operator float() const noexcept {
  const std::uint32_t magnitude = bits & 0x7FFFU;
  std::uint32_t word = (magnitude << 13U) + kHalfRebias;
  if (magnitude >= 0x7C00) word |= kInfinity;
  if (magnitude < 0x400)
    word = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(word | ((bits & 0x8000U) << 16U));
}

BFloat16::BFloat16(float value) noexcept {
  const auto word = std::bit_cast<std::uint32_t>(value);
  bits = static_cast<std::uint16_t>(std::isnan(value) ? 0x7FC0 : shift_rounding(word, 16));
}

std::string_view to_string(DType dtype) noexcept {
  static constexpr std::array kNames = {"float32",  "float64", "complex64", "complex128", "float16",
                                        "bfloat16", "int32",   "int64",     "bool"};
  return kNames[static_cast<std::size_t>(dtype)];
}

}  // namespace lanewise
