// A product of many factors, with its exponent kept apart so that it cannot overflow on the way.
#pragma once

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

#include "backends/cpu/simd/pack.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// With u below this and every pivot above its reciprocal, what underflows in a multiplier is less
/// than a rounding error in any pivot, and nothing overflows.
template <class Real>
inline constexpr Real kSafeMagnitude = sizeof(Real) == 4 ? Real(0x1p60) : Real(0x1p480);

template <class T>
class ScaledProduct {
  using Limits = std::numeric_limits<RealOf<T>>;
  static constexpr int kBias = Limits::max_exponent - 1;
  static constexpr int kFractionBits = Limits::digits - 1;

 public:
  HWY_INLINE ScaledProduct()
      : mantissa_(splat(T{0.5})), exponent_(ints<T>(1)), least_(reals<T>(1)), most_(reals<T>(1)) {}

  HWY_INLINE void multiply(Pack<T> factor) {
    least_ = hn::Min(least_, binade(factor));
    witness(factor);
    mantissa_ = mul(mantissa_, factor);
    const Vec<T> power = normaliser<T>(binade(mantissa_));
    mantissa_ = scale(mantissa_, power);
    const auto biased =
        hn::ShiftRight<kFractionBits>(hn::BitCast(hn::RebindToUnsigned<Tag<T>>(), power));
    exponent_ = hn::Add(exponent_, hn::Sub(ints<T>(kBias), hn::BitCast(IntTag<T>(), biased)));
  }

  HWY_INLINE void negate_unless(Mask<T> keep) {
    mantissa_ = select(keep, mantissa_, scale(mantissa_, reals<T>(-1)));
  }

  /// Takes note of the size of an entry of u.
  HWY_INLINE void witness(Pack<T> entry) { most_ = hn::Max(most_, binade(entry)); }

  /// The lanes that left the range in which elimination and this product are sure to be accurate.
  [[nodiscard]] HWY_INLINE Mask<T> out_of_range() const {
    constexpr auto kLimit = kSafeMagnitude<RealOf<T>>;
    return hn::Or(hn::Lt(least_, reals<T>(1 / kLimit)), hn::Gt(most_, reals<T>(kLimit)));
  }

  [[nodiscard]] HWY_INLINE Pack<T> value() const {
    // In two steps, since one power of two spans only half the range.
    const Ints<T> limit = ints<T>(2 * (kBias - 1));
    const Ints<T> exponent = hn::Max(hn::Min(exponent_, limit), hn::Neg(limit));
    const Ints<T> half = hn::ShiftRight<1>(exponent);
    const Pack<T> result =
        scale(scale(mantissa_, power_of_two(half)), power_of_two(hn::Sub(exponent, half)));
    return select(is_zero(mantissa_), splat(T{0}), result);
  }

  [[nodiscard]] HWY_INLINE Pack<T> sign() const {
    Pack<T> unit = mantissa_;
    if constexpr (kIsComplex<T>) {
      unit = {hn::Div(unit.re, modulus(mantissa_)), hn::Div(unit.im, modulus(mantissa_))};
    } else {
      unit.re = hn::IfThenElse(hn::IsNaN(unit.re), unit.re, hn::CopySign(reals<T>(1), unit.re));
    }
    return select(is_zero(mantissa_), splat(T{0}), unit);
  }

  [[nodiscard]] HWY_INLINE Vec<T> log_abs() const {
    const Vec<T> size = hn::Mul(modulus(mantissa_), reals<T>(2));  // from 1, so that log 1 is exact
    const Vec<T> twos = hn::ConvertTo(Tag<T>(), hn::Sub(exponent_, ints<T>(1)));
    const Vec<T> sum =
        hn::MulAdd(twos, reals<T>(std::numbers::ln2_v<RealOf<T>>), hn::Log(Tag<T>(), size));
    return hn::IfThenElse(is_zero(mantissa_), reals<T>(-Limits::infinity()),
                          hn::IfThenElse(hn::IsFinite(size), sum, size));
  }

 private:
  HWY_INLINE static Vec<T> power_of_two(Ints<T> exponent) {
    return hn::BitCast(Tag<T>(), hn::ShiftLeft<kFractionBits>(hn::Add(exponent, ints<T>(kBias))));
  }

  Pack<T> mantissa_;
  Ints<T> exponent_;
  Vec<T> least_, most_;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
