// A test double for the part of Highway that the kernels use, with 512-bit vectors made of plain
// loops. `make test-wide` builds against it, so that a machine without AVX-512 still tests what
// depends on that width: transposes, block sizes, tails and alignment.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>
#include <type_traits>

#define HWY_TARGET 1
#define HWY_AVX3 2
#define HWY_AVX2 3
#define HWY_SCALAR 4
#define HWY_ARCH_X86 1
#define HWY_NATIVE_FMA 1
#define HWY_MAX_BYTES 64
#define HWY_NAMESPACE wide
#define HWY_BEFORE_NAMESPACE() static_assert(true)
#define HWY_AFTER_NAMESPACE() static_assert(true)
#define HWY_ATTR
#define HWY_INLINE inline
#define HWY_NOINLINE
#define HWY_RESTRICT __restrict__
#define HWY_ALIGN alignas(64)
#define HWY_LIKELY(condition) (condition)
#define HWY_UNLIKELY(condition) (condition)
#define HWY_QUOTE(name) #name
#define HWY_STR(name) HWY_QUOTE(name)

namespace hwy::wide {

using std::size_t;

template <class T, size_t N>
struct Simd {
  using Lane = T;
  static constexpr size_t kCount = N;
};
template <class T, size_t N>
struct alignas(N * sizeof(T)) Vector {
  /// As on NEON, empty braces do not make zeros. These are NaN, or -1.
  Vector() { std::memset(at.data(), std::is_same_v<T, bool> ? 1 : 0xFF, sizeof at); }
  std::array<T, N> at;
};

template <class D>
using TFromD = typename D::Lane;
template <class V>
using DFromV = Simd<typename decltype(V::at)::value_type, std::tuple_size_v<decltype(V::at)>>;
template <class T>
using ScalableTag = Simd<T, 64 / sizeof(T)>;
template <class T, size_t N>
using CappedTag = Simd<T, std::min(N, 64 / sizeof(T))>;
template <class D>
using Half = Simd<TFromD<D>, D::kCount / 2>;
template <class T, class D>
using Rebind = Simd<T, D::kCount>;
template <class D>
using RebindToSigned =
    Simd<std::conditional_t<sizeof(TFromD<D>) == 4, std::int32_t, std::int64_t>, D::kCount>;
template <class D>
using RebindToUnsigned = Simd<std::make_unsigned_t<TFromD<RebindToSigned<D>>>, D::kCount>;
template <class D>
using Vec = Vector<TFromD<D>, D::kCount>;
template <class D>
using Mask = Vector<bool, D::kCount>;
template <class D>
constexpr size_t MaxLanes(D) {
  return D::kCount;
}

/// The vector whose lane i is lane(i).
template <class T, size_t N, class Lane>
Vector<T, N> make(Lane lane) {
  Vector<T, N> result;
  for (size_t i = 0; i < N; ++i) result.at[i] = static_cast<T>(lane(i));
  return result;
}

// Defines an operation on one, two or three vectors from what it does to their lanes a, b and c.
#define WIDE_1(NAME, RESULT, VALUE)               \
  template <class T, size_t N>                    \
  Vector<RESULT, N> NAME(const Vector<T, N>& x) { \
    return make<RESULT, N>([&](size_t i) {        \
      const T a = x.at[i];                        \
      return VALUE;                               \
    });                                           \
  }
#define WIDE_2(NAME, RESULT, VALUE)                                      \
  template <class T, size_t N>                                           \
  Vector<RESULT, N> NAME(const Vector<T, N>& x, const Vector<T, N>& y) { \
    return make<RESULT, N>([&](size_t i) {                               \
      const T a = x.at[i], b = y.at[i];                                  \
      return VALUE;                                                      \
    });                                                                  \
  }
#define WIDE_3(NAME, FIRST, VALUE)                                                             \
  template <class T, size_t N>                                                                 \
  Vector<T, N> NAME(const Vector<FIRST, N>& x, const Vector<T, N>& y, const Vector<T, N>& z) { \
    return make<T, N>([&](size_t i) {                                                          \
      const FIRST a = x.at[i];                                                                 \
      const T b = y.at[i], c = z.at[i];                                                        \
      return VALUE;                                                                            \
    });                                                                                        \
  }

template <class T>
T bitwise(auto operation, T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return operation(a, b);
  } else {
    using Bits = TFromD<RebindToSigned<Simd<T, 1>>>;
    return std::bit_cast<T>(operation(std::bit_cast<Bits>(a), std::bit_cast<Bits>(b)));
  }
}

WIDE_1(Abs, T, std::abs(a))
WIDE_1(Neg, T, -a)
WIDE_1(Sqrt, T, std::sqrt(a))
WIDE_1(Floor, T, std::floor(a))
WIDE_1(Round, T, std::rint(a))
WIDE_1(Not, bool, !a)
WIDE_1(IsNaN, bool, std::isnan(a))
WIDE_1(IsFinite, bool, std::isfinite(a))
WIDE_1(IsInf, bool, std::isinf(a))
WIDE_2(Add, T, a + b)
WIDE_2(Sub, T, a - b)
WIDE_2(Mul, T, a* b)
WIDE_2(Div, T, a / b)
WIDE_2(operator+, T, a + b)
WIDE_2(operator-, T, a - b)
WIDE_2(operator*, T, a* b)
WIDE_2(operator/, T, a / b)
WIDE_2(Min, T, a < b ? a : b)
WIDE_2(Max, T, a > b ? a : b)
WIDE_2(CopySign, T, std::copysign(a, b))
WIDE_2(And, T, bitwise(std::bit_and(), a, b))
WIDE_2(Or, T, bitwise(std::bit_or(), a, b))
WIDE_2(Xor, T, bitwise(std::bit_xor(), a, b))
WIDE_2(Eq, bool, a == b)
WIDE_2(Lt, bool, a < b)
WIDE_2(Gt, bool, a > b)
WIDE_2(Le, bool, a <= b)
WIDE_2(Ge, bool, a >= b)
WIDE_2(AndNot, T, bitwise([](auto p, auto q) { return ~+p & q; }, a, b))
WIDE_3(MulAdd, T, std::fma(a, b, c))
WIDE_3(NegMulAdd, T, std::fma(-a, b, c))
WIDE_3(MulSub, T, std::fma(a, b, -c))
WIDE_3(IfThenElse, bool, a ? b : c)

template <class T, size_t N>
auto ShiftLeftSame(const Vector<T, N>& v, int bits) {
  return make<T, N>([&](size_t i) { return v.at[i] << bits; });
}
template <class T, size_t N>
auto ShiftRightSame(const Vector<T, N>& v, int bits) {
  return make<T, N>([&](size_t i) { return v.at[i] >> bits; });
}
template <int kBits>
auto ShiftLeft(const auto& v) {
  return ShiftLeftSame(v, kBits);
}
template <int kBits>
auto ShiftRight(const auto& v) {
  return ShiftRightSame(v, kBits);
}
template <class V>
auto GetLane(const V& v) {
  return v.at[0];
}

template <class D, class Lane>
Vec<D> make(D, Lane lane) {
  return make<TFromD<D>, D::kCount>(lane);
}
template <class D>
Vec<D> Zero(D d) {
  return make(d, [](size_t) { return 0; });
}
template <class M, class V>
V IfThenElseZero(const M& mask, const V& yes) {
  return IfThenElse(mask, yes, Zero(DFromV<V>()));
}
template <class M, class V>
V IfThenZeroElse(const M& mask, const V& no) {
  return IfThenElse(mask, Zero(DFromV<V>()), no);
}
template <class D>
Vec<D> Set(D d, TFromD<D> value) {
  return make(d, [&](size_t) { return value; });
}
template <class D>
Vec<D> Iota(D d, size_t first) {
  return make(d, [&](size_t i) { return first + i; });
}
template <class D>
Vec<D> Log(D d, const Vec<D>& v) {
  return make(d, [&](size_t i) { return std::log(v.at[i]); });
}
template <class D, class V>
Vec<D> ConvertTo(D d, const V& v) {
  return make(d, [&](size_t i) { return v.at[i]; });
}
auto PromoteTo(auto d, const auto& v) { return ConvertTo(d, v); }
auto TruncateTo(auto d, const auto& v) { return ConvertTo(d, v); }
template <class D, class V>
Vec<D> BitCast(D, const V& v) {
  return std::bit_cast<Vec<D>>(v);
}
template <class D>
Vec<D> MaxOfLanes(D d, const Vec<D>& v) {
  return Set(d, *std::max_element(v.at.begin(), v.at.end()));
}
template <class D>
Vec<D> SumOfLanes(D d, const Vec<D>& v) {
  return Set(d, std::reduce(v.at.begin(), v.at.end()));
}

template <class D>
Mask<D> RebindMask(D, const Mask<D>& mask) {
  return mask;
}
template <class D>
Vec<D> VecFromMask(D d, const Mask<D>& mask) {
  return BitCast(d, make(RebindToSigned<D>(), [&](size_t i) { return mask.at[i] ? -1 : 0; }));
}
template <class D>
Mask<D> FirstN(D, size_t count) {
  return make<bool, D::kCount>([&](size_t i) { return i < count; });
}
template <class D>
bool AllFalse(D d, const Mask<D>& mask) {
  return mask.at == FirstN(d, 0).at;
}
template <class D>
bool AllTrue(D d, const Mask<D>& mask) {
  return AllFalse(d, Not(mask));
}
template <class D>
std::size_t CountTrue(D, const Mask<D>& mask) {
  return std::ranges::count(mask.at, true);
}
template <class D>
void StoreMaskBits(D, const Mask<D>& mask, std::uint8_t* bits) {
  std::fill_n(bits, (mask.at.size() + 7) / 8, 0);
  for (size_t i = 0; i < mask.at.size(); ++i) bits[i / 8] |= (mask.at[i] ? 1U : 0U) << i % 8;
}

template <class D>
Vec<D> LowerHalf(D d, const auto& v) {
  return make(d, [&](size_t i) { return v.at[i]; });
}
template <class D>
Vec<D> UpperHalf(D d, const auto& v) {
  return make(d, [&](size_t i) { return v.at[D::kCount + i]; });
}
template <class D>
Vec<D> Combine(D d, const Vec<Half<D>>& upper, const Vec<Half<D>>& lower) {
  return make(
      d, [&](size_t i) { return (i < D::kCount / 2 ? lower : upper).at[i % (D::kCount / 2)]; });
}

template <class D>
Vec<D> ConcatLowerLower(D d, const Vec<D>& upper, const Vec<D>& lower) {
  return Combine(d, LowerHalf(Half<D>(), upper), LowerHalf(Half<D>(), lower));
}
template <class D>
Vec<D> ConcatUpperUpper(D d, const Vec<D>& upper, const Vec<D>& lower) {
  return Combine(d, UpperHalf(Half<D>(), upper), UpperHalf(Half<D>(), lower));
}
template <class T, size_t N>
auto OddEven(const Vector<T, N>& odd, const Vector<T, N>& even) {
  return make<T, N>([&](size_t i) { return (i % 2 == 0 ? even : odd).at[i]; });
}
template <class D>
Vec<D> Reverse2(D d, const Vec<D>& v) {
  return make(d, [&](size_t i) { return v.at[i ^ 1]; });
}
template <class T, size_t N>
auto OddEvenBlocks(const Vector<T, N>& odd, const Vector<T, N>& even) {
  return make<T, N>([&](size_t i) { return (i * sizeof(T) / 16 % 2 == 0 ? even : odd).at[i]; });
}
template <class T, size_t N>
auto SwapAdjacentBlocks(const Vector<T, N>& v) {
  return make<T, N>([&](size_t i) { return v.at[i ^ (16 / sizeof(T))]; });
}

/// Within each block of 128 bits, from the lower (0) or upper (1) halves.
template <class D>
Vec<D> interleave(D d, const Vec<D>& a, const Vec<D>& b, size_t half) {
  constexpr size_t kBlock = 16 / sizeof(TFromD<D>);
  return make(d, [&](size_t i) {
    return (i % 2 == 0 ? a : b).at[i - i % kBlock + (half * kBlock + i % kBlock) / 2];
  });
}
template <class D>
Vec<D> InterleaveLower(D d, const Vec<D>& a, const Vec<D>& b) {
  return interleave(d, a, b, 0);
}
template <class D>
Vec<D> InterleaveUpper(D d, const Vec<D>& a, const Vec<D>& b) {
  return interleave(d, a, b, 1);
}

template <class D, class T>
T* aligned(T* address) {
  if (reinterpret_cast<std::uintptr_t>(address) % sizeof(Vec<D>) != 0) std::abort();
  return address;
}
template <class D>
Vec<D> LoadU(D, const TFromD<D>* from) {
  Vec<D> v;
  std::memcpy(v.at.data(), from, sizeof v);
  return v;
}
template <class D>
void StoreU(const Vec<D>& v, D, TFromD<D>* to) {
  std::memcpy(to, &v, sizeof v);
}
template <class D>
Vec<D> Load(D d, const TFromD<D>* from) {
  return LoadU(d, aligned<D>(from));
}
template <class D>
void Store(const Vec<D>& v, D d, TFromD<D>* to) {
  StoreU(v, d, aligned<D>(to));
}

template <class D, class... V>
void load_interleaved(D, const TFromD<D>* from, V&... v) {
  for (size_t i = 0; i < D::kCount; ++i) ((v.at[i] = *from++), ...);
}
template <class D, class... V>
void store_interleaved(D, TFromD<D>* to, const V&... v) {
  for (size_t i = 0; i < D::kCount; ++i) ((*to++ = v.at[i]), ...);
}
void LoadInterleaved2(auto d, const auto* from, auto& a, auto& b) {
  load_interleaved(d, from, a, b);
}
void LoadInterleaved3(auto d, const auto* from, auto& a, auto& b, auto& c) {
  load_interleaved(d, from, a, b, c);
}
void StoreInterleaved2(const auto& a, const auto& b, auto d, auto* to) {
  store_interleaved(d, to, a, b);
}
void StoreInterleaved3(const auto& a, const auto& b, const auto& c, auto d, auto* to) {
  store_interleaved(d, to, a, b, c);
}

}  // namespace hwy::wide
