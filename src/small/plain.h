// The operations of Highway that small/schur uses, on plain numbers: a GPU thread's, or those of
// one large matrix on a CPU. LANEWISE_PLAIN names the namespace, and LANEWISE_INLINE the device.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstring>

namespace lanewise::LANEWISE_PLAIN {

inline constexpr bool kWide = false;

namespace hn {

template <class Lane>
struct ScalableTag {
  using T = Lane;
};
template <class D>
using TFromD = typename D::T;
template <class V>
using DFromV = ScalableTag<V>;
template <class D>
using Vec = TFromD<D>;
template <class D>
using Mask = bool;
template <class D>
using RebindToSigned =
    ScalableTag<std::conditional_t<sizeof(TFromD<D>) == 4, std::int32_t, std::int64_t>>;

template <class D>
constexpr int MaxLanes(D /*tag*/) {
  return 1;
}

template <class D, class V>
LANEWISE_INLINE Vec<D> BitCast(D /*tag*/, V a) {
  Vec<D> same;
  memcpy(&same, &a, sizeof same);
  return same;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LANEWISE_DEFINE(SIGNATURE, VALUE) \
  template <class V>                      \
  LANEWISE_INLINE auto SIGNATURE {        \
    return VALUE;                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
LANEWISE_DEFINE(Set(V, TFromD<V> a),          a)
LANEWISE_DEFINE(Zero(V),                      TFromD<V>{0})
LANEWISE_DEFINE(RebindMask(V, bool a),        a)
LANEWISE_DEFINE(AllFalse(V, bool a),          !a)
LANEWISE_DEFINE(MaxOfLanes(V, TFromD<V> a),   a)
LANEWISE_DEFINE(Add(V a, V b),                a + b)
LANEWISE_DEFINE(Sub(V a, V b),                a - b)
LANEWISE_DEFINE(Mul(V a, V b),                a * b)
LANEWISE_DEFINE(Div(V a, V b),                a / b)
LANEWISE_DEFINE(MulAdd(V a, V b, V c),        LANEWISE_PLAIN_FUSES ? std::fma(a, b, c) : a * b + c)
LANEWISE_DEFINE(NegMulAdd(V a, V b, V c),     LANEWISE_PLAIN_FUSES ? std::fma(-a, b, c) : c - a * b)
LANEWISE_DEFINE(Min(V a, V b),                a < b ? a : b)
LANEWISE_DEFINE(Max(V a, V b),                a > b ? a : b)
LANEWISE_DEFINE(Sqrt(V a),                    std::sqrt(a))
LANEWISE_DEFINE(Neg(V a),                     -a)
LANEWISE_DEFINE(Abs(V a),                     std::abs(a))
LANEWISE_DEFINE(CopySign(V a, V b),           std::copysign(a, b))
LANEWISE_DEFINE(Lt(V a, V b),                 a < b)
LANEWISE_DEFINE(Le(V a, V b),                 a <= b)
LANEWISE_DEFINE(Gt(V a, V b),                 a > b)
LANEWISE_DEFINE(Eq(V a, V b),                 a == b)
LANEWISE_DEFINE(IsFinite(V a),                std::isfinite(a))
LANEWISE_DEFINE(IsInf(V a),                   std::isinf(a))
LANEWISE_DEFINE(Not(V a),                     !a)
LANEWISE_DEFINE(Or(V a, V b),                 a || b)
LANEWISE_DEFINE(AndNot(V a, V b),             !a && b)
LANEWISE_DEFINE(IfThenElse(bool a, V b, V c), a ? b : c)
LANEWISE_DEFINE(IfThenElseZero(bool a, V b),  a ? b : V{0})
LANEWISE_DEFINE(IfThenZeroElse(bool a, V c),  a ? V{0} : c)
// clang-format on

#undef LANEWISE_DEFINE

LANEWISE_INLINE bool And(bool a, bool b) { return a && b; }
template <std::floating_point V>
LANEWISE_INLINE V And(V a, V b) {
  const RebindToSigned<DFromV<V>> bits;
  return BitCast(DFromV<V>(), BitCast(bits, a) & BitCast(bits, b));
}

}  // namespace hn
}  // namespace lanewise::LANEWISE_PLAIN
