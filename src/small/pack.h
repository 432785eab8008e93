// A vector of real or complex numbers, and the arithmetic on it. No lane ever affects another.
#pragma once

#include "small/loops.h"

LANEWISE_BEGIN_SMALL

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

/// Of a vector, a pack or an array of them. Empty braces leave Highway's NEON vectors undefined.
template <class Vectors>
LANEWISE_INLINE void set_zero(Vectors& x) {
  if constexpr (std::is_array_v<Vectors>) {
    repeat(Fixed<std::extent_v<Vectors>>(), [&](int i) LANEWISE_LAMBDA { set_zero(x[i]); });
  } else if constexpr (requires { x.re; }) {
    set_zero(x.re);
    if constexpr (requires { x.im; }) set_zero(x.im);
  } else {
    x = hn::Zero(hn::DFromV<Vectors>());
  }
}

template <class T>
LANEWISE_INLINE Vec<T> reals(RealOf<T> value) {
  return hn::Set(Tag<T>(), value);
}

template <class T>
LANEWISE_INLINE Ints<T> ints(Index value) {
  return hn::Set(IntTag<T>(), static_cast<Int<T>>(value));
}

template <class T>
LANEWISE_INLINE Mask<T> equal(Ints<T> a, Ints<T> b) {
  return hn::RebindMask(Tag<T>(), hn::Eq(a, b));
}

template <class T>
LANEWISE_INLINE Mask<T> greater(Ints<T> a, Ints<T> b) {
  return hn::RebindMask(Tag<T>(), hn::Gt(a, b));
}

template <class T>
LANEWISE_INLINE Ints<T> select_ints(Mask<T> mask, Ints<T> yes, Ints<T> no) {
  // As floats: AVX2's integer blend goes by bytes, and GCC adds a comparison to suit it.
  return hn::BitCast(IntTag<T>(),
                     hn::IfThenElse(mask, hn::BitCast(Tag<T>(), yes), hn::BitCast(Tag<T>(), no)));
}

template <class T>
LANEWISE_INLINE Ints<T> larger_ints(Ints<T> a, Ints<T> b) {
  // Only AVX-512 has an instruction for 64 bits, and a caller's own comparison serves the others.
  if constexpr (sizeof(Int<T>) == 4 || kWide) return hn::Max(a, b);
  return select_ints<T>(greater<T>(b, a), b, a);
}

template <class T>
LANEWISE_INLINE Pack<T> from_real(Vec<T> re) {
  if constexpr (kIsComplex<T>) {
    return {re, reals<T>(0)};
  } else {
    return {re};
  }
}

template <class T>
LANEWISE_INLINE Pack<T> splat(T value) {
  if constexpr (kIsComplex<T>) {
    return {reals<T>(value.real()), reals<T>(value.imag())};
  } else {
    return {reals<T>(value)};
  }
}

template <class T>
LANEWISE_INLINE Pack<T> select(Mask<T> mask, Pack<T> yes, Pack<T> no) {
  no.re = hn::IfThenElse(mask, yes.re, no.re);
  if constexpr (kIsComplex<T>) no.im = hn::IfThenElse(mask, yes.im, no.im);
  return no;
}

template <class T>
LANEWISE_INLINE Pack<T> conj(Pack<T> a) {
  if constexpr (kIsComplex<T>) a.im = hn::Neg(a.im);
  return a;
}

template <class T>
LANEWISE_INLINE Pack<T> add(Pack<T> a, Pack<T> b) {
  a.re = hn::Add(a.re, b.re);
  if constexpr (kIsComplex<T>) a.im = hn::Add(a.im, b.im);
  return a;
}

template <class T>
LANEWISE_INLINE Pack<T> sub(Pack<T> a, Pack<T> b) {
  a.re = hn::Sub(a.re, b.re);
  if constexpr (kIsComplex<T>) a.im = hn::Sub(a.im, b.im);
  return a;
}

template <class T>
LANEWISE_INLINE Pack<T> scale(Pack<T> a, Vec<T> factor) {
  a.re = hn::Mul(a.re, factor);
  if constexpr (kIsComplex<T>) a.im = hn::Mul(a.im, factor);
  return a;
}

template <class T>
LANEWISE_INLINE Pack<T> mul(Pack<T> a, Pack<T> b) {
  if constexpr (kIsComplex<T>) {
    return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)),
            hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
  } else {
    return {hn::Mul(a.re, b.re)};
  }
}

/// c + a b.
template <class T>
LANEWISE_INLINE Pack<T> add_product(Pack<T> c, Pack<T> a, Pack<T> b) {
  c.re = hn::MulAdd(a.re, b.re, c.re);
  if constexpr (kIsComplex<T>) {
    c.re = hn::NegMulAdd(a.im, b.im, c.re);
    c.im = hn::MulAdd(a.im, b.re, hn::MulAdd(a.re, b.im, c.im));
  }
  return c;
}

/// c - a b.
template <class T>
LANEWISE_INLINE Pack<T> sub_product(Pack<T> c, Pack<T> a, Pack<T> b) {
  c.re = hn::NegMulAdd(a.re, b.re, c.re);
  if constexpr (kIsComplex<T>) {
    c.re = hn::MulAdd(a.im, b.im, c.re);
    c.im = hn::NegMulAdd(a.im, b.re, hn::NegMulAdd(a.re, b.im, c.im));
  }
  return c;
}

/// c + conj(a) b.
template <class T>
LANEWISE_INLINE Pack<T> add_conj_product(Pack<T> c, Pack<T> a, Pack<T> b) {
  c.re = hn::MulAdd(a.re, b.re, c.re);
  if constexpr (kIsComplex<T>) {
    c.re = hn::MulAdd(a.im, b.im, c.re);
    c.im = hn::NegMulAdd(a.im, b.re, hn::MulAdd(a.re, b.im, c.im));
  }
  return c;
}

/// c - conj(a) b.
template <class T>
LANEWISE_INLINE Pack<T> sub_conj_product(Pack<T> c, Pack<T> a, Pack<T> b) {
  c.re = hn::NegMulAdd(a.re, b.re, c.re);
  if constexpr (kIsComplex<T>) {
    c.re = hn::NegMulAdd(a.im, b.im, c.re);
    c.im = hn::MulAdd(a.im, b.re, hn::NegMulAdd(a.re, b.im, c.im));
  }
  return c;
}

/// c + a factor, for a real factor.
template <class T>
LANEWISE_INLINE Pack<T> add_scaled(Pack<T> c, Pack<T> a, Vec<T> factor) {
  c.re = hn::MulAdd(a.re, factor, c.re);
  if constexpr (kIsComplex<T>) c.im = hn::MulAdd(a.im, factor, c.im);
  return c;
}

/// c - a factor, for a real factor.
template <class T>
LANEWISE_INLINE Pack<T> sub_scaled(Pack<T> c, Pack<T> a, Vec<T> factor) {
  c.re = hn::NegMulAdd(a.re, factor, c.re);
  if constexpr (kIsComplex<T>) c.im = hn::NegMulAdd(a.im, factor, c.im);
  return c;
}

/// The real part of conj(a) b.
template <class T>
LANEWISE_INLINE Vec<T> real_product(Pack<T> a, Pack<T> b) {
  if constexpr (kIsComplex<T>) return hn::MulAdd(a.im, b.im, hn::Mul(a.re, b.re));
  return hn::Mul(a.re, b.re);
}

/// c + the real part of conj(a) b.
template <class T>
LANEWISE_INLINE Vec<T> add_real_product(Vec<T> c, Pack<T> a, Pack<T> b) {
  if constexpr (kIsComplex<T>) c = hn::MulAdd(a.im, b.im, c);
  return hn::MulAdd(a.re, b.re, c);
}

template <class T>
LANEWISE_INLINE Mask<T> is_zero(Pack<T> a) {
  if constexpr (kIsComplex<T>) {
    return hn::And(hn::Eq(a.re, reals<T>(0)), hn::Eq(a.im, reals<T>(0)));
  } else {
    return hn::Eq(a.re, reals<T>(0));
  }
}

/// |re| + |im|.
template <class T>
LANEWISE_INLINE Vec<T> abs1(Pack<T> a) {
  if constexpr (kIsComplex<T>) {
    return hn::Add(hn::Abs(a.re), hn::Abs(a.im));
  } else {
    return hn::Abs(a.re);
  }
}

/// An integer in the order of `abs1`, with NaN on top. It compares in one cycle.
template <class T>
LANEWISE_INLINE Ints<T> pivot_rank(Pack<T> a) {
  const Ints<T> bits = hn::BitCast(IntTag<T>(), abs1(a));
  if constexpr (kIsComplex<T>) {
    // Half the sum cannot overflow. Lowering the exponent's bits halves a subnormal without loss.
    using Limits = std::numeric_limits<RealOf<T>>;
    const Ints<T> halved = hn::Sub(bits, ints<T>(Index{1} << (Limits::digits - 1)));
    return select_ints<T>(hn::Le(abs1(a), reals<T>(Limits::max())), halved,
                          hn::BitCast(IntTag<T>(), abs1(scale(a, reals<T>(0.5)))));
  } else {
    return bits;
  }
}

/// The power of two at or below the larger part: 0 for subnormals, and infinity for NaN.
template <class T>
LANEWISE_INLINE Vec<T> binade(Pack<T> a) {
  const Vec<T> exponent_bits = reals<T>(std::numeric_limits<RealOf<T>>::infinity());
  if constexpr (kIsComplex<T>) {
    return hn::Max(hn::And(a.re, exponent_bits), hn::And(a.im, exponent_bits));
  } else {
    return hn::And(a.re, exponent_bits);
  }
}

/// A normal power of two that brings a binade to 1/2, or as near to it as there is one.
template <class T>
LANEWISE_INLINE Vec<T> normaliser(Vec<T> binade) {
  using Limits = std::numeric_limits<RealOf<T>>;
  const Ints<T> mirror = ints<T>(Index{2 * Limits::max_exponent - 3} << (Limits::digits - 1));
  const Ints<T> bits = hn::Sub(mirror, hn::BitCast(IntTag<T>(), binade));
  return hn::Max(hn::BitCast(Tag<T>(), bits), reals<T>(Limits::min()));
}

template <class T>
LANEWISE_INLINE Vec<T> modulus(Pack<T> a) {
  if constexpr (kIsComplex<T>) {
    const Vec<T> factor = normaliser<T>(binade(a));
    a = scale(a, factor);
    return hn::Div(hn::Sqrt(hn::MulAdd(a.re, a.re, hn::Mul(a.im, a.im))), factor);
  } else {
    return hn::Abs(a.re);
  }
}

/// Makes true quotients, so that equal rows get a multiplier of exactly 1 and cancel.
template <class T>
struct Divisor {
  LANEWISE_INLINE explicit Divisor(Pack<T> divisor) : value(divisor) {}
  [[nodiscard]] LANEWISE_INLINE Pack<T> divide(Pack<T> a) const {
    return {hn::Div(a.re, value.re)};
  }

  Pack<T> value;
};

/// a conj(z) / |z|², with z first scaled by a power of two, or its square would leave the range for
/// half of all exponents. No product is fused, so that those of a = z cancel exactly.
template <class Real>
struct Divisor<std::complex<Real>> {
  using T = std::complex<Real>;

  LANEWISE_INLINE explicit Divisor(Pack<T> divisor)
      : factor(normaliser<T>(binade(divisor))),
        z(scale(divisor, factor)),
        square(hn::Add(hn::Mul(z.re, z.re), hn::Mul(z.im, z.im))) {
    z = select(hn::IsInf(square), splat(T{0}), z);  // so that a / infinity is 0
  }

  [[nodiscard]] LANEWISE_INLINE Pack<T> divide(Pack<T> a) const {
    a = scale(a, factor);
    return {hn::Div(hn::Add(hn::Mul(a.re, z.re), hn::Mul(a.im, z.im)), square),
            hn::Div(hn::Sub(hn::Mul(a.im, z.re), hn::Mul(a.re, z.im)), square)};
  }

  Vec<T> factor;
  Pack<T> z;
  Vec<T> square;
};

template <class T>
LANEWISE_INLINE Pack<T> divide(Pack<T> a, Pack<T> divisor) {
  return Divisor<T>(divisor).divide(a);
}

/// Divides by multiplying. The divisor is first scaled by a power of two, since the reciprocal of a
/// subnormal overflows. Without guards a real one is not, and the two highest binades lose a bit or
/// two.
template <class T>
struct Reciprocal {
  Vec<T> factor;
  Pack<T> inverse;  // of the divisor times `factor`
};

template <class T>
LANEWISE_INLINE Reciprocal<T> reciprocal_of(Pack<T> divisor) {
  if constexpr (kIsComplex<T>) {
    const Divisor<T> d(divisor);
    return {d.factor, {hn::Div(d.z.re, d.square), hn::Div(hn::Neg(d.z.im), d.square)}};
  } else {
    const Vec<T> factor = guards() ? normaliser<T>(binade(divisor)) : reals<T>(1);
    return {factor, {hn::Div(reals<T>(1), hn::Mul(divisor.re, factor))}};
  }
}

template <class T>
LANEWISE_INLINE Pack<T> divide(Pack<T> a, const Reciprocal<T>& divisor) {
  return mul(scale(a, divisor.factor), divisor.inverse);
}

/// A pivot to divide a column by. A zero one becomes 1, which leaves the column as LAPACK does.
template <class T>
LANEWISE_INLINE Pack<T> nonzero(Pack<T> pivot) {
  return guards() ? select(is_zero(pivot), splat(T{1}), pivot) : pivot;
}

/// 1 / sqrt(x) to about an ulp, for a normal x > 0.
template <class Real>
LANEWISE_INLINE Vec<Real> inverse_root(Vec<Real> x) {
  if (!estimates_roots()) return hn::Div(reals<Real>(1), hn::Sqrt(x));
  // From a 14-bit estimate y with x y² = 1 - h, by the series of y / sqrt(1 - h). Its last term is
  // below rounding, but always positive: without it, every rotation would shrink what it turns.
  const Vec<Real> y = inverse_root_estimate(x);
  const Vec<Real> h = hn::NegMulAdd(hn::Mul(x, y), y, reals<Real>(1));
  Vec<Real> series = hn::MulAdd(h, reals<Real>(3. / 8), reals<Real>(1. / 2));
  if constexpr (sizeof(Real) == 8) {
    const Vec<Real> tail = hn::MulAdd(h, reals<Real>(35. / 128), reals<Real>(5. / 16));
    series = hn::MulAdd(hn::Mul(h, h), tail, series);
  }
  return hn::MulAdd(hn::Mul(y, h), series, y);
}

/// sqrt(x) to about an ulp, for a normal x > 0.
template <class Real>
LANEWISE_INLINE Vec<Real> quick_root(Vec<Real> x) {
  return estimates_roots() ? hn::Mul(x, inverse_root<Real>(x)) : hn::Sqrt(x);
}

LANEWISE_END_SMALL
