// The real functions of a MapTask, on scalars of src/small.
#pragma once

#include "backends/entry_functions.h"
#include "small/pack.h"

LANEWISE_BEGIN_SMALL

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
    case floor: return hn::Floor(x);
    case rint: return hn::Round(x);
    default: return unless_rare(hn::Eq(zero, zero), x, [&] { return x; });
  }
}

LANEWISE_END_SMALL
