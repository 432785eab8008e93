// A vector of real or complex numbers, and the arithmetic on it. No lane ever affects another.
#pragma once

#include "backends/cpu/simd/target.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class T>
using Tag = hn::ScalableTag<RealOf<T>>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
using Mask = hn::Mask<Tag<T>>;
/// Integers in lanes of the same width.
template <class T>
using IntTag = hn::RebindToSigned<Tag<T>>;
template <class T>
using Ints = hn::Vec<IntTag<T>>;
template <class T>
using Int = hn::TFromD<IntTag<T>>;

template <class T>
inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(Tag<T>()));

template <class T>
struct Pack {
  Vec<T> re;
};
template <class Real>
struct Pack<std::complex<Real>> {
  Vec<Real> re, im;
};

template <class T>
HWY_INLINE Vec<T> reals(RealOf<T> value) {
  return hn::Set(Tag<T>(), value);
}

template <class T>
HWY_INLINE Ints<T> ints(Index value) {
  return hn::Set(IntTag<T>(), static_cast<Int<T>>(value));
}

template <class T>
HWY_INLINE Mask<T> equal(Ints<T> a, Ints<T> b) {
  return hn::RebindMask(Tag<T>(), hn::Eq(a, b));
}

template <class T>
HWY_INLINE Mask<T> greater(Ints<T> a, Ints<T> b) {
  return hn::RebindMask(Tag<T>(), hn::Gt(a, b));
}

template <class T>
HWY_INLINE Ints<T> select_ints(Mask<T> mask, Ints<T> yes, Ints<T> no) {
  // As floats: AVX2's integer blend goes by bytes, and GCC adds a comparison to suit it.
  return hn::BitCast(IntTag<T>(),
                     hn::IfThenElse(mask, hn::BitCast(Tag<T>(), yes), hn::BitCast(Tag<T>(), no)));
}

template <class T>
HWY_INLINE Ints<T> larger_ints(Ints<T> a, Ints<T> b) {
  // Only AVX-512 has an instruction for 64 bits, and a caller's own comparison serves the others.
  if constexpr (sizeof(Int<T>) == 4 || kWide) return hn::Max(a, b);
  return select_ints<T>(greater<T>(b, a), b, a);
}

template <class T>
HWY_INLINE bool any(Mask<T> mask) {
  return !hn::AllFalse(Tag<T>(), mask);
}

template <class T>
HWY_INLINE Pack<T> from_real(Vec<T> re) {
  if constexpr (kIsComplex<T>) {
    return {re, reals<T>(0)};
  } else {
    return {re};
  }
}

template <class T>
HWY_INLINE Pack<T> splat(T value) {
  if constexpr (kIsComplex<T>) {
    return {reals<T>(value.real()), reals<T>(value.imag())};
  } else {
    return {reals<T>(value)};
  }
}

template <class T>
HWY_INLINE Pack<T> select(Mask<T> mask, Pack<T> yes, Pack<T> no) {
  no.re = hn::IfThenElse(mask, yes.re, no.re);
  if constexpr (kIsComplex<T>) no.im = hn::IfThenElse(mask, yes.im, no.im);
  return no;
}

template <class T>
HWY_INLINE Pack<T> conj(Pack<T> a) {
  if constexpr (kIsComplex<T>) a.im = hn::Neg(a.im);
  return a;
}

template <class T>
HWY_INLINE Pack<T> add(Pack<T> a, Pack<T> b) {
  a.re = hn::Add(a.re, b.re);
  if constexpr (kIsComplex<T>) a.im = hn::Add(a.im, b.im);
  return a;
}

template <class T>
HWY_INLINE Pack<T> scale(Pack<T> a, Vec<T> factor) {
  a.re = hn::Mul(a.re, factor);
  if constexpr (kIsComplex<T>) a.im = hn::Mul(a.im, factor);
  return a;
}

template <class T>
HWY_INLINE Pack<T> mul(Pack<T> a, Pack<T> b) {
  if constexpr (kIsComplex<T>) {
    return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)),
            hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
  } else {
    return {hn::Mul(a.re, b.re)};
  }
}

/// c + a b.
template <class T>
HWY_INLINE Pack<T> add_product(Pack<T> c, Pack<T> a, Pack<T> b) {
  c.re = hn::MulAdd(a.re, b.re, c.re);
  if constexpr (kIsComplex<T>) {
    c.re = hn::NegMulAdd(a.im, b.im, c.re);
    c.im = hn::MulAdd(a.im, b.re, hn::MulAdd(a.re, b.im, c.im));
  }
  return c;
}

/// c - a b.
template <class T>
HWY_INLINE Pack<T> sub_product(Pack<T> c, Pack<T> a, Pack<T> b) {
  c.re = hn::NegMulAdd(a.re, b.re, c.re);
  if constexpr (kIsComplex<T>) {
    c.re = hn::MulAdd(a.im, b.im, c.re);
    c.im = hn::NegMulAdd(a.im, b.re, hn::NegMulAdd(a.re, b.im, c.im));
  }
  return c;
}

/// c + conj(a) b.
template <class T>
HWY_INLINE Pack<T> add_conj_product(Pack<T> c, Pack<T> a, Pack<T> b) {
  c.re = hn::MulAdd(a.re, b.re, c.re);
  if constexpr (kIsComplex<T>) {
    c.re = hn::MulAdd(a.im, b.im, c.re);
    c.im = hn::NegMulAdd(a.im, b.re, hn::MulAdd(a.re, b.im, c.im));
  }
  return c;
}

/// c - conj(a) b.
template <class T>
HWY_INLINE Pack<T> sub_conj_product(Pack<T> c, Pack<T> a, Pack<T> b) {
  c.re = hn::NegMulAdd(a.re, b.re, c.re);
  if constexpr (kIsComplex<T>) {
    c.re = hn::NegMulAdd(a.im, b.im, c.re);
    c.im = hn::MulAdd(a.im, b.re, hn::NegMulAdd(a.re, b.im, c.im));
  }
  return c;
}

/// c + a factor, for a real factor.
template <class T>
HWY_INLINE Pack<T> add_scaled(Pack<T> c, Pack<T> a, Vec<T> factor) {
  c.re = hn::MulAdd(a.re, factor, c.re);
  if constexpr (kIsComplex<T>) c.im = hn::MulAdd(a.im, factor, c.im);
  return c;
}

/// c - a factor, for a real factor.
template <class T>
HWY_INLINE Pack<T> sub_scaled(Pack<T> c, Pack<T> a, Vec<T> factor) {
  c.re = hn::NegMulAdd(a.re, factor, c.re);
  if constexpr (kIsComplex<T>) c.im = hn::NegMulAdd(a.im, factor, c.im);
  return c;
}

/// The real part of conj(a) b.
template <class T>
HWY_INLINE Vec<T> real_product(Pack<T> a, Pack<T> b) {
  if constexpr (kIsComplex<T>) return hn::MulAdd(a.im, b.im, hn::Mul(a.re, b.re));
  return hn::Mul(a.re, b.re);
}

/// c + the real part of conj(a) b.
template <class T>
HWY_INLINE Vec<T> add_real_product(Vec<T> c, Pack<T> a, Pack<T> b) {
  if constexpr (kIsComplex<T>) c = hn::MulAdd(a.im, b.im, c);
  return hn::MulAdd(a.re, b.re, c);
}

template <class T>
HWY_INLINE Mask<T> is_zero(Pack<T> a) {
  if constexpr (kIsComplex<T>) {
    return hn::And(hn::Eq(a.re, reals<T>(0)), hn::Eq(a.im, reals<T>(0)));
  } else {
    return hn::Eq(a.re, reals<T>(0));
  }
}

/// |re| + |im|.
template <class T>
HWY_INLINE Vec<T> abs1(Pack<T> a) {
  if constexpr (kIsComplex<T>) {
    return hn::Add(hn::Abs(a.re), hn::Abs(a.im));
  } else {
    return hn::Abs(a.re);
  }
}

/// The bits of `abs1`. As integers they keep its order, put NaN on top, and compare in one cycle.
template <class T>
HWY_INLINE Ints<T> pivot_rank(Pack<T> a) {
  return hn::BitCast(IntTag<T>(), abs1(a));
}

/// The power of two at or below the larger part: 0 for subnormals, and infinity for NaN.
template <class T>
HWY_INLINE Vec<T> binade(Pack<T> a) {
  const Vec<T> exponent_bits = reals<T>(std::numeric_limits<RealOf<T>>::infinity());
  if constexpr (kIsComplex<T>) {
    return hn::Max(hn::And(a.re, exponent_bits), hn::And(a.im, exponent_bits));
  } else {
    return hn::And(a.re, exponent_bits);
  }
}

/// A normal power of two that brings a binade to 1/2, or as near to it as there is one.
template <class T>
HWY_INLINE Vec<T> normaliser(Vec<T> binade) {
  using Limits = std::numeric_limits<RealOf<T>>;
  const Ints<T> mirror = ints<T>(Index{2 * Limits::max_exponent - 3} << (Limits::digits - 1));
  const Ints<T> bits = hn::Sub(mirror, hn::BitCast(IntTag<T>(), binade));
  return hn::Max(hn::BitCast(Tag<T>(), bits), reals<T>(Limits::min()));
}

template <class T>
HWY_INLINE Vec<T> modulus(Pack<T> a) {
  if constexpr (kIsComplex<T>) {
    const Vec<T> factor = normaliser<T>(binade(a));
    a = scale(a, factor);
    return hn::Div(hn::Sqrt(hn::MulAdd(a.re, a.re, hn::Mul(a.im, a.im))), factor);
  } else {
    return hn::Abs(a.re);
  }
}

/// Divides by multiplying. The divisor is first scaled by a power of two, so that its reciprocal
/// cannot overflow or underflow: 1 / subnormal would, and so would |z|² for half of all exponents.
template <class T>
struct Reciprocal {
  Vec<T> factor;
  Pack<T> inverse;  // of the divisor times `factor`
};

template <class T>
HWY_INLINE Reciprocal<T> reciprocal_of(Pack<T> divisor) {
  const Vec<T> factor = normaliser<T>(binade(divisor));
  const Pack<T> z = scale(divisor, factor);
  if constexpr (kIsComplex<T>) {
    const Vec<T> square = hn::MulAdd(z.re, z.re, hn::Mul(z.im, z.im));
    return {factor, {hn::Div(z.re, square), hn::Div(hn::Neg(z.im), square)}};
  } else {
    return {factor, {hn::Div(reals<T>(1), z.re)}};
  }
}

template <class T>
HWY_INLINE Pack<T> divide(Pack<T> a, const Reciprocal<T>& divisor) {
  return mul(scale(a, divisor.factor), divisor.inverse);
}

template <class T>
HWY_INLINE Pack<T> divide(Pack<T> a, Pack<T> divisor) {
  if constexpr (kIsComplex<T>) {
    return divide(a, reciprocal_of(divisor));
  } else {
    return {hn::Div(a.re, divisor.re)};
  }
}

/// A pivot to divide a column by. A zero one becomes 1, which leaves the column as LAPACK does.
template <class T>
HWY_INLINE Pack<T> nonzero(Pack<T> pivot) {
  return select(is_zero(pivot), splat(T{1}), pivot);
}

/// The lanes of a vector, in memory.
template <class D>
struct Spilled {
  HWY_INLINE explicit Spilled(hn::Vec<D> vector) { hn::Store(vector, D(), lanes); }
  HWY_INLINE hn::TFromD<D> operator[](Index lane) const { return lanes[lane]; }

  HWY_ALIGN hn::TFromD<D> lanes[hn::MaxLanes(D())];
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
