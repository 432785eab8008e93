// The real functions of a MapTask, for the kernels and for generated code. They have the C
// library's special values, at no extra time, and docs/accuracy.md gives their errors.
#pragma once

#include "small/elementary/exact.h"
#include "small/elementary/power.h"
#include "small/elementary/special.h"
#include "small/elementary/trigonometric.h"

LANEWISE_BEGIN_SMALL

/// The algorithms need a fused multiply-add, which the portable kernels lack.
#ifdef LANEWISE_TARGET
inline constexpr bool kUsesLibrary = HWY_TARGET == HWY_SCALAR;
#else
inline constexpr bool kUsesLibrary = false;
#endif

template <class R, EntryFunction kFunction>
LANEWISE_INLINE elementary::Number<R> elementary_value(elementary::Number<R> x,
                                                       elementary::Number<R> y) {
  using namespace elementary;  // NOLINT(google-build-using-namespace)
#define LANEWISE_CASE(name, ...) \
  if constexpr (kFunction == EntryFunction::name) return name(__VA_ARGS__);
  // clang-format off
  LANEWISE_CASE(floor, x)    LANEWISE_CASE(rint, x)     LANEWISE_CASE(cbrt, x)
  LANEWISE_CASE(exp, x)      LANEWISE_CASE(expm1, x)    LANEWISE_CASE(log1p, x)
  LANEWISE_CASE(log, x)      LANEWISE_CASE(log2, x)     LANEWISE_CASE(log10, x)
  LANEWISE_CASE(sin, x)      LANEWISE_CASE(cos, x)      LANEWISE_CASE(tan, x)
  LANEWISE_CASE(arcsin, x)   LANEWISE_CASE(arccos, x)   LANEWISE_CASE(arctan, x)
  LANEWISE_CASE(sinh, x)     LANEWISE_CASE(cosh, x)     LANEWISE_CASE(tanh, x)
  LANEWISE_CASE(arcsinh, x)  LANEWISE_CASE(arccosh, x)  LANEWISE_CASE(arctanh, x)
  LANEWISE_CASE(erf, x)      LANEWISE_CASE(erfc, x)     LANEWISE_CASE(gammaln, x)
  LANEWISE_CASE(power, x, y)      LANEWISE_CASE(hypot, x, y)         LANEWISE_CASE(arctan2, x, y)
  LANEWISE_CASE(remainder, x, y)  LANEWISE_CASE(floor_divide, x, y)  LANEWISE_CASE(nextafter, x, y)
  // clang-format on
#undef LANEWISE_CASE
                                          return kNaN;  // the function is one of integers
}

template <class R, EntryFunction kFunction>
LANEWISE_INLINE Vec<R> vector_value(Vec<R> x, Vec<R> y, Vec<R> z) {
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
    default:
      if constexpr (kUsesLibrary) {
        return elementary::lane_by_lane<R>(kFunction, x, y);
      } else {
        return elementary_value<R, kFunction>(x, y).v;
      }
  }
}

LANEWISE_END_SMALL
