// The functions of a MapTask on whole vectors. Highway's are accurate only in a range, so a lane
// outside it takes the C library's value. Which a lane gets depends on that lane alone.
#pragma once

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

#include "backends/cpu/simd/pack.h"
#include "backends/entry_functions.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class R>
HWY_NOINLINE Vec<R> lane_by_lane(EntryFunction function, Vec<R> x, Vec<R> y) {
  Spilled<Tag<R>> values(x);
  const Spilled<Tag<R>> others(y);
  for (int lane = 0; lane < kLanes<R>; ++lane) {
    values.lanes[lane] = entry_value(function, values[lane], others[lane]);
  }
  return hn::Load(Tag<R>(), values.lanes);
}

template <class R>
HWY_INLINE Mask<R> is_between(Vec<R> x, double least, double most) {
  return hn::And(hn::Ge(x, reals<R>(static_cast<R>(least))),
                 hn::Le(x, reals<R>(static_cast<R>(most))));
}

template <class R>
HWY_INLINE Vec<R> arctan2_of_nonzero(Vec<R> y, Vec<R> x) {
  const Vec<R> angle = hn::Atan(Tag<R>(), hn::Div(y, x));
  const Vec<R> half_turn = hn::CopySign(reals<R>(static_cast<R>(std::numbers::pi)), y);
  return hn::IfThenElse(hn::Lt(x, reals<R>(0)), hn::Add(angle, half_turn), angle);
}

template <class R, EntryFunction kFunction>
HWY_INLINE Vec<R> transcendental(Vec<R> x, Vec<R> y) {
  using enum EntryFunction;
  constexpr double kLarge = sizeof(R) == 4 ? 0x1p60 : 0x1p500;  // whose square is safe
  constexpr double kExponent = sizeof(R) == 4 ? 86 : 704;
  constexpr double kAngle = 100;
  const Tag<R> tag;
  const auto within = [&](Mask<R> is_safe, Vec<R> fast) LANEWISE_LAMBDA {
    if (HWY_LIKELY(hn::AllTrue(tag, is_safe))) return fast;
    return hn::IfThenElse(is_safe, fast, lane_by_lane<R>(kFunction, x, y));
  };
  // Highway's integer steps must not meet what is out of range.
  const auto ranged = [&](double least, double most, auto fast) LANEWISE_LAMBDA {
    const Mask<R> is_safe = is_between<R>(x, least, most);
    return within(is_safe, fast(hn::IfThenElse(is_safe, x, reals<R>(1))));
  };
#define LANEWISE_IN_RANGE(name, least, most, value)                              \
  if constexpr (kFunction == (name)) {                                           \
    return ranged(least, most, [&](Vec<R> v) LANEWISE_LAMBDA { return value; }); \
  }
  LANEWISE_IN_RANGE(exp, -kExponent, kExponent, hn::Exp(tag, v))
  LANEWISE_IN_RANGE(expm1, -kExponent, kExponent, hn::CopySign(hn::Expm1(tag, v), v))
  LANEWISE_IN_RANGE(log, 1 / kLarge, kLarge, hn::Log(tag, v))
  LANEWISE_IN_RANGE(log1p, -0.99, kLarge, hn::Log1p(tag, v))
  LANEWISE_IN_RANGE(sin, -kAngle, kAngle, hn::Sin(tag, v))
  LANEWISE_IN_RANGE(cos, -kAngle, kAngle, hn::Cos(tag, v))
  LANEWISE_IN_RANGE(tan, -kAngle, kAngle, hn::Div(hn::Sin(tag, v), hn::Cos(tag, v)))
  LANEWISE_IN_RANGE(arcsin, -1, 1, hn::Asin(tag, v))
  LANEWISE_IN_RANGE(arccos, -1, 1, hn::Acos(tag, v))
  LANEWISE_IN_RANGE(arctan, -kLarge, kLarge, hn::Atan(tag, v))
  LANEWISE_IN_RANGE(tanh, -kLarge, kLarge, hn::Tanh(tag, v))
#undef LANEWISE_IN_RANGE
  if constexpr (kFunction == hypot) {
    const Vec<R> length = hn::Sqrt(hn::MulAdd(x, x, hn::Mul(y, y)));
    return within(is_between<R>(length, 0x1p20 / kLarge, kLarge), length);
  }
  if constexpr (kFunction == arctan2) {
    return within(is_between<R>(hn::Abs(hn::Div(x, y)), 0, kLarge), arctan2_of_nonzero<R>(x, y));
  }
  return lane_by_lane<R>(kFunction, x, y);
}

template <class R, EntryFunction kFunction>
HWY_INLINE Vec<R> vector_value(Vec<R> x, Vec<R> y, Vec<R> z) {
  using enum EntryFunction;
  const Vec<R> zero = reals<R>(0);
  const Vec<R> one = reals<R>(1);
  switch (kFunction) {
    case copy: return x;
    case negative: return hn::Neg(x);
    case abs: return hn::Abs(x);
    case sign: return hn::IfThenElse(hn::Gt(hn::Abs(x), zero), hn::CopySign(one, x), hn::Abs(x));
    case sqrt:
    case root: return hn::Sqrt(x);
    case add: return hn::Add(x, y);
    case subtract: return hn::Sub(x, y);
    case multiply: return hn::Mul(x, y);
    case divide: return hn::Div(x, y);
    case direction:
      return hn::IfThenZeroElse(hn::Eq(y, zero),
                                hn::IfThenElse(hn::IsInf(x), hn::CopySign(one, x), hn::Div(x, y)));
    case copysign: return hn::CopySign(x, y);
    case minimum: return hn::IfThenElse(hn::Or(hn::Lt(x, y), hn::IsNaN(x)), x, y);
    case maximum: return hn::IfThenElse(hn::Or(hn::Gt(x, y), hn::IsNaN(x)), x, y);
    case less: return hn::IfThenElseZero(hn::Lt(x, y), one);
    case less_equal: return hn::IfThenElseZero(hn::Le(x, y), one);
    case equal: return hn::IfThenElseZero(hn::Eq(x, y), one);
    case where: return hn::IfThenElse(hn::Eq(x, zero), z, y);
    default: return transcendental<R, kFunction>(x, y);
  }
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
