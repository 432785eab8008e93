// The notation of the elementary functions: a real scalar with operators, and pairs of them.
#pragma once

#include <bit>
#include <numbers>

#include "backends/entry_functions.h"
#include "small/elementary/coefficients.h"
#include "small/pack.h"

LANEWISE_BEGIN_SMALL
namespace elementary {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

template <class R>
inline constexpr int kFractionBits = std::numeric_limits<R>::digits - 1;
template <class R>
inline constexpr int kBias = std::numeric_limits<R>::max_exponent - 1;
/// Its sum with a small x ≥ 0 rounds x to an integer, and holds that in its lowest bits.
template <class R>
inline constexpr double kShifter = 1 / std::numeric_limits<R>::epsilon();

template <class R>
constexpr double by_type(double for_float, double for_double) {
  return sizeof(R) == sizeof(float) ? for_float : for_double;
}

template <class R>
using BitsTag = hn::RebindToUnsigned<Tag<R>>;
template <class R>
using Bits = hn::Vec<BitsTag<R>>;

/// A literal converts to one. GCC compiles a friend for the target only if told, like a lambda.
template <class R>
struct Number {
  using N = Number;

  // NOLINTBEGIN(google-explicit-constructor)
  LANEWISE_INLINE Number(Vec<R> value) : v(value) {}
  LANEWISE_INLINE Number(double value) : v(reals<R>(static_cast<R>(value))) {}
  // NOLINTEND(google-explicit-constructor)
  LANEWISE_INLINE explicit Number(Bits<R> bits) : v(hn::BitCast(Tag<R>(), bits)) {}
  [[nodiscard]] LANEWISE_INLINE Bits<R> bits() const { return hn::BitCast(BitsTag<R>(), v); }

  LANEWISE_LAMBDA friend N operator-(N a) { return hn::Neg(a.v); }
  LANEWISE_LAMBDA friend N operator+(N a, N b) { return hn::Add(a.v, b.v); }
  LANEWISE_LAMBDA friend N operator-(N a, N b) { return hn::Sub(a.v, b.v); }
  LANEWISE_LAMBDA friend N operator*(N a, N b) { return hn::Mul(a.v, b.v); }
  LANEWISE_LAMBDA friend N operator/(N a, N b) { return hn::Div(a.v, b.v); }
  LANEWISE_LAMBDA friend Mask<R> operator<(N a, N b) { return hn::Lt(a.v, b.v); }
  LANEWISE_LAMBDA friend Mask<R> operator>(N a, N b) { return hn::Gt(a.v, b.v); }
  LANEWISE_LAMBDA friend Mask<R> equal(N a, N b) { return hn::Eq(a.v, b.v); }
  /// a b + c, c - a b and a b - c, each rounded once.
  LANEWISE_LAMBDA friend N fma(N a, N b, N c) { return hn::MulAdd(a.v, b.v, c.v); }
  LANEWISE_LAMBDA friend N fnma(N a, N b, N c) { return hn::NegMulAdd(a.v, b.v, c.v); }
  LANEWISE_LAMBDA friend N fms(N a, N b, N c) { return hn::MulSub(a.v, b.v, c.v); }
  LANEWISE_LAMBDA friend N abs(N a) { return hn::Abs(a.v); }
  LANEWISE_LAMBDA friend N sqrt(N a) { return hn::Sqrt(a.v); }
  LANEWISE_LAMBDA friend N floor(N a) { return hn::Floor(a.v); }
  LANEWISE_LAMBDA friend N rint(N a) { return hn::Round(a.v); }
  LANEWISE_LAMBDA friend N select(Mask<R> mask, N a, N b) { return hn::IfThenElse(mask, a.v, b.v); }
  LANEWISE_LAMBDA friend N zero_unless(Mask<R> mask, N a) { return hn::IfThenElseZero(mask, a.v); }
  /// NaN stays.
  LANEWISE_LAMBDA friend N at_most(N a, N bound) { return select(a > bound, bound, a); }
  /// -a where b has its sign bit, and a elsewhere.
  LANEWISE_LAMBDA friend N times_sign(N a, N b) {
    return hn::Xor(a.v, hn::And(b.v, reals<R>(R{-0.0})));
  }

  Vec<R> v;
};

/// 2^(k - bias), for the integer k in the lowest bits.
template <class R>
LANEWISE_INLINE Number<R> power_of_two(Bits<R> k) {
  return Number<R>(hn::ShiftLeft<kFractionBits<R>>(k));
}

/// Horner's rule. A long polynomial takes its higher terms in pairs, which halves its latency.
template <class R, class Pair>
LANEWISE_INLINE Number<R> polynomial(Number<R> x, const Pair& coefficients) {
  const auto& c = std::get<sizeof(R) == sizeof(float) ? 0 : 1>(coefficients);
  constexpr int kLast = std::tuple_size_v<std::remove_cvref_t<decltype(c)>> - 1;
  constexpr int kSingles = kLast < 10 ? kLast : 2 + kLast % 2;
  Number<R> sum = c[kLast];
  LANEWISE_UNROLL
  for (int k = kLast - 2; k >= kSingles; k -= 2) sum = fma(sum, x * x, fma(x, c[k + 1], c[k]));
  LANEWISE_UNROLL
  for (int k = kSingles - 1; k >= 0; --k) sum = fma(sum, x, c[k]);
  return sum;
}

/// x + x³ P(x²).
template <class R, class Pair>
LANEWISE_INLINE Number<R> odd_polynomial(Number<R> x, const Pair& coefficients) {
  return fma(x * x * x, polynomial(x * x, coefficients), x);
}

/// hi + lo, for twice the digits.
template <class R>
struct DoubleWord {
  Number<R> hi, lo;
};

/// The same of a constant, as doubles.
struct Constant {
  double hi, lo;
};
inline constexpr Constant kLn2{std::numbers::ln2, 2.3190468138462996e-17};
inline constexpr Constant kHalfPi{std::numbers::pi / 2, 6.123233995736766e-17};

template <class R>
LANEWISE_INLINE DoubleWord<R> words(Constant c) {
  return {c.hi, c.hi - static_cast<R>(c.hi) + c.lo};
}

/// Dekker's sum, for |a| ≥ |b| or a = 0.
template <class R>
LANEWISE_INLINE DoubleWord<R> exact_sum(Number<R> a, Number<R> b) {
  return {a + b, b - (a + b - a)};
}

template <class R>
LANEWISE_INLINE DoubleWord<R> exact_product(Number<R> a, Number<R> b) {
  return {a * b, fms(a, b, a * b)};
}

/// For |a| ≥ |b| or a = 0.
template <class R>
LANEWISE_INLINE DoubleWord<R> operator+(DoubleWord<R> a, DoubleWord<R> b) {
  const DoubleWord<R> sum = exact_sum(a.hi, b.hi);
  return {sum.hi, sum.lo + (a.lo + b.lo)};
}

template <class R>
LANEWISE_INLINE DoubleWord<R> operator*(DoubleWord<R> a, Number<R> b) {
  const DoubleWord<R> product = exact_product(a.hi, b);
  return {product.hi, fma(a.lo, b, product.lo)};
}

template <class R>
LANEWISE_INLINE DoubleWord<R> operator*(DoubleWord<R> a, DoubleWord<R> b) {
  const DoubleWord<R> product = a * b.hi;
  return {product.hi, fma(a.hi, b.lo, product.lo)};
}

/// The C library's values. Generated code never asks for them.
template <class R>
Vec<R> lane_by_lane(EntryFunction function, Vec<R> x, Vec<R> y);

#ifdef LANEWISE_TARGET
template <class R>
HWY_NOINLINE Vec<R> lane_by_lane(EntryFunction function, Vec<R> x, Vec<R> y) {
  R xs[kLanes<R>];
  R ys[kLanes<R>];
  hn::StoreU(x, Tag<R>(), xs);
  hn::StoreU(y, Tag<R>(), ys);
  for (int lane = 0; lane < kLanes<R>; ++lane) xs[lane] = entry_value(function, xs[lane], ys[lane]);
  return hn::LoadU(Tag<R>(), xs);
}
#endif

/// `usual`, but the C library's function(x, y) in the `rare` lanes.
template <class R>
LANEWISE_INLINE Number<R> or_library(Number<R> usual, Mask<R> rare, EntryFunction function,
                                     Number<R> x, Number<R> y) {
  return unless_rare(rare, usual.v,
                     [&]() LANEWISE_LAMBDA { return lane_by_lane<R>(function, x.v, y.v); });
}

}  // namespace elementary
LANEWISE_END_SMALL
