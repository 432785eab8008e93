// Runs scalar SSA where no machine code can, and is the oracle of the emitters. Every value goes
// through memory, where a mask is a word of ones or of zeros.
#include "backends/cpu/ops/tiles/interpreter.h"

#include <cstring>

#include "lower/ssa.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

using ssa::Opcode;

template <class R>
HWY_INLINE Vec<R> estimate_inverse_root(Vec<R> x) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (sizeof(R) == 4) return hn::ApproximateReciprocalSqrt(x);
  if constexpr (sizeof(R) == 8) x.raw = _mm512_maskz_rsqrt14_pd(0xFF, x.raw);
#endif
  return x;
}

template <class R, Opcode kOpcode>
HWY_INLINE Vec<R> value_of(Vec<R> a, Vec<R> b, Vec<R> c, int shift) {
  const Tag<R> tag;
  const auto word = [&](auto bits) LANEWISE_LAMBDA { return hn::BitCast(tag, bits); };
  const auto mask = [&](Mask<R> lanes) LANEWISE_LAMBDA { return hn::VecFromMask(tag, lanes); };
  const Ints<R> i = hn::BitCast(IntTag<R>(), a);
  const Ints<R> j = hn::BitCast(IntTag<R>(), b);
  const auto bits = hn::BitCast(hn::RebindToUnsigned<Tag<R>>(), a);
  switch (kOpcode) {
    case Opcode::add: return hn::Add(a, b);
    case Opcode::subtract: return hn::Sub(a, b);
    case Opcode::multiply: return hn::Mul(a, b);
    case Opcode::divide: return hn::Div(a, b);
    case Opcode::sqrt: return hn::Sqrt(a);
    case Opcode::floor: return hn::Floor(a);
    case Opcode::rint: return hn::Round(a);
    case Opcode::fma: return hn::MulAdd(a, b, c);
    case Opcode::fnma: return hn::NegMulAdd(a, b, c);
    case Opcode::fms: return hn::MulSub(a, b, c);
    case Opcode::minimum: return hn::Min(a, b);
    case Opcode::maximum: return hn::Max(a, b);
    case Opcode::inverse_root_estimate: return estimate_inverse_root<R>(a);
    case Opcode::mask_and:
    case Opcode::bit_and: return hn::And(a, b);
    case Opcode::mask_or:
    case Opcode::bit_or: return hn::Or(a, b);
    case Opcode::mask_and_not:
    case Opcode::bit_and_not: return hn::AndNot(a, b);
    case Opcode::bit_xor: return hn::Xor(a, b);
    case Opcode::mask_not: return hn::Xor(a, word(ints<R>(-1)));
    case Opcode::int_add: return word(hn::Add(i, j));
    case Opcode::int_subtract: return word(hn::Sub(i, j));
    case Opcode::shift_left: return word(hn::ShiftLeftSame(bits, shift));
    case Opcode::shift_right: return word(hn::ShiftRightSame(bits, shift));
    case Opcode::select: return hn::IfThenElse(equal<R>(i, ints<R>(0)), c, b);
    case Opcode::less: return mask(hn::Lt(a, b));
    case Opcode::less_equal: return mask(hn::Le(a, b));
    case Opcode::equal: return mask(hn::Eq(a, b));
    case Opcode::int_equal: return mask(equal<R>(i, j));
    default: return mask(greater<R>(i, j));
  }
}

template <class R, Opcode kOpcode>
HWY_INLINE void compute(R* to, const R* a, const R* b, const R* c, int shift, Index items) {
  const Tag<R> tag;
  for (Index k = 0; k < items; k += kLanes<R>) {
    const Vec<R> value = value_of<R, kOpcode>(hn::Load(tag, a + k), hn::Load(tag, b + k),
                                              hn::Load(tag, c + k), shift);
    hn::Store(value, tag, to + k);
  }
}

}  // namespace

template <class R>
void interpret(const ssa::Program& program, const ssa::Segment& segment, const std::int32_t* places,
               const Entries& tile, const Entries& values) {
  const Index items = tile.bytes / Index{sizeof(R)};
  const auto words = [&](ssa::Id x) {
    return reinterpret_cast<R*>(values[x == ssa::kNone ? 0 : places[x]]);
  };
  const auto offset = [&](ssa::Id x) {
    std::int32_t entries = 0;
    if (x != ssa::kNone) std::memcpy(&entries, words(x), sizeof entries);
    return entries;
  };
  const auto set_offset = [&](ssa::Id x, Index entries) {
    const auto narrow = static_cast<std::int32_t>(entries);
    std::memcpy(words(x), &narrow, sizeof narrow);
  };
  const auto is_any_true = [&](ssa::Id x) {
    const std::span mask(reinterpret_cast<const std::byte*>(words(x)), tile.bytes);
    return x == ssa::kNone || std::ranges::count(mask, std::byte{0}) < tile.bytes;
  };
  for (ssa::Id now = segment.first; now < segment.end; ++now) {
    const ssa::Instruction& x = program.instructions[now];
    const ssa::Id a = x.operands[0];
    const ssa::Id b = x.operands[1];
    const auto entry = [&] {
      return tile[program.arrays[x.array].place + x.immediate + offset(a)];
    };
    switch (x.opcode) {
#define LANEWISE_CASE(name)                                                        \
  case Opcode::name:                                                               \
    compute<R, Opcode::name>(words(now), words(a), words(b), words(x.operands[2]), \
                             static_cast<int>(x.immediate), items);                \
    break;
      LANEWISE_FOR_EACH_ARITHMETIC_OPCODE(LANEWISE_CASE)
#undef LANEWISE_CASE
      case Opcode::constant:
        for (Index k = 0; k < items; ++k) std::memcpy(words(now) + k, &x.immediate, sizeof(R));
        break;
      case Opcode::load: std::memcpy(words(now), entry(), tile.bytes); break;
      case Opcode::store: std::memcpy(entry(), words(b), tile.bytes); break;
      case Opcode::offset: set_offset(now, offset(a) + x.immediate * offset(b)); break;
      case Opcode::loop:
        set_offset(now, 0);
        if (is_any_true(a)) break;
        for (const ssa::Id branch = now; program.instructions[now].opcode != Opcode::end ||
                                         program.instructions[now].operands[0] != branch;)
          ++now;
        break;
      case Opcode::end: {
        const bool goes_on = is_any_true(b);
        set_offset(a, offset(a) + 1);
        if (goes_on && offset(a) < program.instructions[a].immediate) now = a;
        break;
      }
      default: break;  // it is given no streamed array and no guards, and a call ends a segment
    }
  }
}

template decltype(interpret<float>) interpret<float>;
template decltype(interpret<double>) interpret<double>;

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
