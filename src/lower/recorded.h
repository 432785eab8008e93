// The operations of Highway that src/small uses, on a scalar that records them.
#pragma once

#include <concepts>
#include <limits>
#include <utility>

#include "lower/builder.h"

namespace lanewise::recorded {

inline constexpr bool kWide = false;
inline constexpr int kRegisters = 0;

/// While one exists, this thread's scalars record to its builder.
class Recording {
 public:
  explicit Recording(ssa::Builder& builder)
      : builder_(builder), outer_(std::exchange(current_, this)) {}
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() { current_ = outer_; }

  static ssa::Builder& builder() { return current_->builder_; }
  /// The `info` of what has been recorded, if the builder guards.
  static ssa::Id& info() { return current_->info_; }

 private:
  static inline thread_local Recording* current_ = nullptr;
  ssa::Builder& builder_;
  Recording* outer_;
  ssa::Id info_ = ssa::kZero;
};

namespace hn {

using ssa::Opcode;

template <class Lane>
struct ScalableTag {
  using T = Lane;
};
template <class Lane>
struct Word {
  using T = Lane;
  ssa::Id id;
};
template <class Lane>
struct Truth {
  ssa::Id id;
};

template <class D>
using TFromD = typename D::T;
template <class V>
using DFromV = ScalableTag<typename V::T>;
template <class D>
using Vec = Word<TFromD<D>>;
template <class D>
using Mask = Truth<TFromD<D>>;
template <class D>
using RebindToSigned =
    ScalableTag<std::conditional_t<sizeof(TFromD<D>) == 4, std::int32_t, std::int64_t>>;
template <class D>
using RebindToUnsigned = ScalableTag<std::make_unsigned_t<TFromD<RebindToSigned<D>>>>;

template <class D>
constexpr int MaxLanes(D /*tag*/) {
  return 1;
}

template <class D>
Vec<D> Set(D /*tag*/, TFromD<D> value) {
  if constexpr (std::floating_point<TFromD<D>>) {
    return {Recording::builder().number(value)};
  } else {
    return {Recording::builder().bits(static_cast<TFromD<RebindToUnsigned<D>>>(value))};
  }
}
template <class D>
Vec<D> Zero(D tag) {
  return Set(tag, 0);
}
template <class D, class T>
Vec<D> BitCast(D /*tag*/, Word<T> a) {
  return {a.id};
}
template <class D, class T>
Mask<D> RebindMask(D /*tag*/, Truth<T> a) {
  return {a.id};
}

template <class D>
Vec<D> MaxOfLanes(D /*tag*/, Vec<D> a) {
  return a;
}

template <class... Operands>
ssa::Id record(Opcode opcode, Operands... operands) {
  return Recording::builder().compute(opcode, operands.id...);
}

/// An algorithm's own zeros, such as an identity's, cost nothing as factors.
template <class T>
Word<T> factor(Word<T> a) {
  return Recording::builder().number_of(a.id) == 0.0 ? Word<T>{ssa::kZero} : a;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LANEWISE_RECORD(CONCEPT, RESULT, SIGNATURE, ID) \
  template <CONCEPT T>                                  \
  RESULT SIGNATURE {                                    \
    return {ID};                                        \
  }
#define LANEWISE_REAL(...) LANEWISE_RECORD(std::floating_point, __VA_ARGS__)
#define LANEWISE_INTEGER(...) LANEWISE_RECORD(std::integral, __VA_ARGS__)
#define LANEWISE_ANY(...) LANEWISE_RECORD(class, __VA_ARGS__)
#define V Word<T>
#define M Truth<T>
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
LANEWISE_REAL(V, Add(V a, V b),            record(Opcode::add, a, b))
LANEWISE_REAL(V, Sub(V a, V b),            record(Opcode::subtract, a, b))
LANEWISE_REAL(V, Mul(V a, V b),            record(Opcode::multiply, factor(a), factor(b)))
LANEWISE_REAL(V, Div(V a, V b),            record(Opcode::divide, a, b))
LANEWISE_REAL(V, MulAdd(V a, V b, V c),    record(Opcode::fma, factor(a), factor(b), c))
LANEWISE_REAL(V, NegMulAdd(V a, V b, V c), record(Opcode::fnma, factor(a), factor(b), c))
LANEWISE_REAL(V, MulSub(V a, V b, V c),    record(Opcode::fms, factor(a), factor(b), c))
LANEWISE_REAL(V, Min(V a, V b),            record(Opcode::minimum, a, b))
LANEWISE_REAL(V, Max(V a, V b),            record(Opcode::maximum, a, b))
LANEWISE_REAL(V, Sqrt(V a),                record(Opcode::sqrt, a))
LANEWISE_REAL(V, Floor(V a),               record(Opcode::floor, a))
LANEWISE_REAL(V, Round(V a),               record(Opcode::rint, a))
LANEWISE_REAL(V, Neg(V a),                 Recording::builder().negative(a.id))
LANEWISE_REAL(V, Abs(V a),                 Recording::builder().abs(a.id))
LANEWISE_REAL(V, CopySign(V a, V b),       Recording::builder().copysign(a.id, b.id))
LANEWISE_REAL(M, Lt(V a, V b),             record(Opcode::less, a, b))
LANEWISE_REAL(M, Le(V a, V b),             record(Opcode::less_equal, a, b))
LANEWISE_REAL(M, Gt(V a, V b),             record(Opcode::less, b, a))
LANEWISE_REAL(M, Ge(V a, V b),             record(Opcode::less_equal, b, a))
LANEWISE_REAL(M, Eq(V a, V b),             record(Opcode::equal, a, b))
LANEWISE_REAL(M, IsNaN(V a),               Recording::builder().is_nan(a.id))
LANEWISE_REAL(M, IsFinite(V a),            Recording::builder().is_finite(a.id))
LANEWISE_REAL(M, IsInf(V a),               Eq(Abs(a), Set(DFromV<V>(), std::numeric_limits<T>::infinity())).id)
LANEWISE_INTEGER(V, Add(V a, V b),         record(Opcode::int_add, a, b))
LANEWISE_INTEGER(V, Sub(V a, V b),         record(Opcode::int_subtract, a, b))
LANEWISE_INTEGER(M, Eq(V a, V b),          record(Opcode::int_equal, a, b))
LANEWISE_RECORD(std::signed_integral, M, Gt(V a, V b), record(Opcode::int_greater, a, b))
LANEWISE_RECORD(std::signed_integral, M, Lt(V a, V b), record(Opcode::int_greater, b, a))
LANEWISE_ANY(V, And(V a, V b),             record(Opcode::bit_and, a, b))
LANEWISE_ANY(V, Or(V a, V b),              record(Opcode::bit_or, a, b))
LANEWISE_ANY(V, Xor(V a, V b),             record(Opcode::bit_xor, a, b))
LANEWISE_ANY(V, AndNot(V a, V b),          record(Opcode::bit_and_not, a, b))
LANEWISE_ANY(M, And(M a, M b),             record(Opcode::mask_and, a, b))
LANEWISE_ANY(M, Or(M a, M b),              record(Opcode::mask_or, a, b))
LANEWISE_ANY(M, AndNot(M a, M b),          record(Opcode::mask_and_not, a, b))
LANEWISE_ANY(M, Not(M a),                  record(Opcode::mask_not, a))
LANEWISE_ANY(V, IfThenElse(M a, V b, V c), record(Opcode::select, a, b, c))
LANEWISE_ANY(V, IfThenElseZero(M a, V b),  IfThenElse(a, b, Zero(DFromV<V>())).id)
LANEWISE_ANY(V, IfThenZeroElse(M a, V c),  IfThenElse(a, Zero(DFromV<V>()), c).id)
LANEWISE_RECORD(std::signed_integral, V, Max(V a, V b), IfThenElse(Gt(b, a), b, a).id)
LANEWISE_RECORD(std::signed_integral, V, Min(V a, V b), IfThenElse(Gt(a, b), b, a).id)
// clang-format on

#undef M
#undef V
#undef LANEWISE_ANY
#undef LANEWISE_INTEGER
#undef LANEWISE_REAL
#undef LANEWISE_RECORD

template <int kBits, std::integral T>
Word<T> ShiftLeft(Word<T> a) {
  return {Recording::builder().compute(Opcode::shift_left, a.id, ssa::kNone, ssa::kNone, kBits)};
}
template <int kBits, std::unsigned_integral T>
Word<T> ShiftRight(Word<T> a) {
  return {Recording::builder().compute(Opcode::shift_right, a.id, ssa::kNone, ssa::kNone, kBits)};
}

}  // namespace hn

// See small/scalar.h.

inline bool guards() { return Recording::builder().guards(); }

template <class T>
void doubt(hn::Truth<T> rare) {
  Recording::builder().doubt(rare.id);
}

/// Gives the items this `info`, unless they have failed before. Without guards it doubts them.
template <class T>
void fail(hn::Truth<T> items, std::int32_t info) {
  if (!guards()) return doubt(items);
  ssa::Builder& builder = Recording::builder();
  ssa::Id& first = Recording::info();
  const ssa::Id is_sound = builder.compute(ssa::Opcode::int_equal, first, ssa::kZero);
  first = builder.compute(ssa::Opcode::select,
                          builder.compute(ssa::Opcode::mask_and, is_sound, items.id),
                          builder.bits(static_cast<std::uint32_t>(info)), first);
}

template <class T>
hn::Truth<T> usual_lanes(hn::Truth<T> usual) {
  doubt(hn::Not(usual));
  return {Recording::builder().truth(true)};
}

inline bool estimates_roots() { return Recording::builder().estimates_roots(); }

template <class T>
hn::Word<T> inverse_root_estimate(hn::Word<T> x) {
  return {hn::record(ssa::Opcode::inverse_root_estimate, x)};
}

template <class T, class Careful>
hn::Word<T> unless_rare(hn::Truth<T> rare, hn::Word<T> usual, Careful /*careful*/) {
  doubt(rare);
  return usual;
}

}  // namespace lanewise::recorded
