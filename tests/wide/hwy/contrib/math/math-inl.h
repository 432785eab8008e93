// The stand-in's elementary functions are the C library's. Its Log is in hwy/highway.h.
#pragma once

#include "hwy/highway.h"

namespace hwy::wide {

#define WIDE_MATH(NAME, FUNCTION)                                        \
  template <class D, class T, size_t N>                                  \
  Vector<T, N> NAME(D /*tag*/, const Vector<T, N>& x) {                  \
    return make<T, N>([&](size_t i) { return std::FUNCTION(x.at[i]); }); \
  }
WIDE_MATH(Exp, exp)
WIDE_MATH(Expm1, expm1)
WIDE_MATH(Log1p, log1p)
WIDE_MATH(Sin, sin)
WIDE_MATH(Cos, cos)
WIDE_MATH(Asin, asin)
WIDE_MATH(Acos, acos)
WIDE_MATH(Atan, atan)
WIDE_MATH(Tanh, tanh)

}  // namespace hwy::wide
