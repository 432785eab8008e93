// Several vectors that take every step together. An iteration that waits on its own square roots
// leaves the processor idle, and the other strands fill that time.
#pragma once

#include "backends/cpu/simd/pack.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

// The strands' numbers k are a parameter pack. With loops instead, GCC keeps braids in memory.
template <class Real, int... k>
struct MaskStrands {
  Mask<Real> strand[sizeof...(k)];
};

template <class Real, int... k>
struct Strands {
  using Lanes = MaskStrands<Real, k...>;

  HWY_INLINE static Strands all(Real value) { return {{((void)k, reals<Real>(value))...}}; }

  Vec<Real> strand[sizeof...(k)];
};

template <class Real, int... k>
Strands<Real, k...> strands_of(std::integer_sequence<int, k...> /*numbers*/);

template <class Real, int kStrands>
using Braid = decltype(strands_of<Real>(std::make_integer_sequence<int, kStrands>()));

// Defines a function of braids B and masks M from the VALUE of its strand k.
#define LANEWISE_STRANDWISE(RESULT, SIGNATURE, VALUE) \
  template <class Real, int... k>                     \
  HWY_INLINE RESULT SIGNATURE {                       \
    return {{(VALUE)...}};                            \
  }
#define B Strands<Real, k...>
#define M MaskStrands<Real, k...>

// clang-format off
LANEWISE_STRANDWISE(B, operator+(B a, B b),        hn::Add(a.strand[k], b.strand[k]))
LANEWISE_STRANDWISE(B, operator-(B a, B b),        hn::Sub(a.strand[k], b.strand[k]))
LANEWISE_STRANDWISE(B, operator*(B a, B b),        hn::Mul(a.strand[k], b.strand[k]))
LANEWISE_STRANDWISE(B, operator/(B a, B b),        hn::Div(a.strand[k], b.strand[k]))
LANEWISE_STRANDWISE(B, add_product(B c, B a, B b), hn::MulAdd(a.strand[k], b.strand[k], c.strand[k]))
LANEWISE_STRANDWISE(B, sub_product(B c, B a, B b), hn::NegMulAdd(a.strand[k], b.strand[k], c.strand[k]))
LANEWISE_STRANDWISE(B, magnitude(B a),             hn::Abs(a.strand[k]))
LANEWISE_STRANDWISE(B, with_sign(B a, B of),       hn::CopySign(a.strand[k], of.strand[k]))
LANEWISE_STRANDWISE(B, smaller(B a, B b),          hn::Min(a.strand[k], b.strand[k]))
LANEWISE_STRANDWISE(B, quick_root(B a),            quick_root<Real>(a.strand[k]))
LANEWISE_STRANDWISE(B, inverse_root(B a),          inverse_root<Real>(a.strand[k]))
LANEWISE_STRANDWISE(B, select(M m, B yes, B no),   hn::IfThenElse(m.strand[k], yes.strand[k], no.strand[k]))
LANEWISE_STRANDWISE(B, zero_if(M m, B a),          hn::IfThenZeroElse(m.strand[k], a.strand[k]))
LANEWISE_STRANDWISE(B, zero_unless(M m, B a),      hn::IfThenElseZero(m.strand[k], a.strand[k]))
LANEWISE_STRANDWISE(M, operator<(B a, B b),        hn::Lt(a.strand[k], b.strand[k]))
LANEWISE_STRANDWISE(M, operator==(B a, B b),       hn::Eq(a.strand[k], b.strand[k]))
LANEWISE_STRANDWISE(M, operator&(M a, M b),        hn::And(a.strand[k], b.strand[k]))
LANEWISE_STRANDWISE(M, operator!(M a),             hn::Not(a.strand[k]))
// clang-format on

#undef M
#undef B
#undef LANEWISE_STRANDWISE

template <class Real, int... k>
HWY_INLINE bool any(MaskStrands<Real, k...> mask) {
  Mask<Real> either = mask.strand[0];
  ((either = hn::Or(either, mask.strand[k])), ...);
  return any<Real>(either);
}

template <class Real, int... k>
HWY_INLINE bool every(MaskStrands<Real, k...> mask) {
  Mask<Real> each = mask.strand[0];
  ((each = hn::And(each, mask.strand[k])), ...);
  return hn::AllTrue(Tag<Real>(), each);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
