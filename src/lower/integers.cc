#include "lower/integers.h"

namespace lanewise {
namespace {

using ssa::Builder;
using ssa::Id;
using ssa::kNone;
using ssa::kZero;
using ssa::Opcode;

constexpr std::uint64_t kSign32 = 0x8000'0000, kOnes32 = 0xFFFF'FFFF;

bool has_one_word(const Builder& builder) { return builder.real() == DType::float64; }

Id chosen(Builder& builder, Id mask, Id yes, Id no = kZero) {
  return builder.compute(Opcode::select, mask, yes, no);
}

/// x < y for unsigned words of 32 bits.
Id is_below(Builder& builder, Id x, Id y) {
  const Id left = builder.compute(Opcode::bit_xor, x, builder.bits(kSign32));
  return builder.compute(Opcode::int_greater,
                         builder.compute(Opcode::bit_xor, y, builder.bits(kSign32)), left);
}

Id is_less(Builder& builder, Entry x, Entry y) {
  if (has_one_word(builder)) return builder.compute(Opcode::int_greater, y.re, x.re);
  const Id low = is_below(builder, x.re, y.re);
  const Id tied =
      builder.compute(Opcode::mask_and, builder.compute(Opcode::int_equal, x.im, y.im), low);
  return builder.compute(Opcode::mask_or, builder.compute(Opcode::int_greater, y.im, x.im), tied);
}

/// `opcode` adds or subtracts.
Entry sum(Builder& builder, Opcode opcode, Entry x, Entry y) {
  const Id low = builder.compute(opcode, x.re, y.re);
  if (has_one_word(builder)) return {low};
  const Id carries =
      opcode == Opcode::int_add ? is_below(builder, low, x.re) : is_below(builder, x.re, y.re);
  const Id high = builder.compute(opcode, x.im, y.im);
  return {low, builder.compute(opcode, high, chosen(builder, carries, builder.bits(1)))};
}

/// The upper word of an int64 whose lower is this int32.
Id sign_extension(Builder& builder, Id x) {
  return chosen(builder, builder.compute(Opcode::int_greater, kZero, x), builder.bits(kOnes32));
}

}  // namespace

bool is_counting(EntryFunction function) {
  using enum EntryFunction;
  return function == add || function == subtract || (function >= minimum && function <= equal);
}

Entry integer_function(Builder& builder, EntryFunction function, Entry x, Entry y) {
  using enum EntryFunction;
  if (function == add || function == subtract)
    return sum(builder, function == add ? Opcode::int_add : Opcode::int_subtract, x, y);
  if (function == maximum || function == less_equal) std::swap(x, y);
  const Id mask = function == equal
                      ? is_nonzero_integer(builder, sum(builder, Opcode::int_subtract, x, y))
                      : is_less(builder, x, y);
  if (function == maximum) std::swap(x, y);
  if (function <= maximum)
    return {chosen(builder, mask, x.re, y.re), chosen(builder, mask, x.im, y.im)};
  const Id yes = builder.number(1);
  const Id no = builder.number(0);
  return {function == less ? chosen(builder, mask, yes, no) : chosen(builder, mask, no, yes)};
}

Id is_nonzero_integer(Builder& builder, Entry x) {
  const Id bits = x.im == kZero ? x.re : builder.compute(Opcode::bit_or, x.re, x.im);
  return builder.compute(Opcode::mask_not, builder.compute(Opcode::int_equal, bits, kZero));
}

Entry as_int64(Builder& builder, DType from, Id x) {
  if (from == DType::boolean)
    return {chosen(builder, is_nonzero_integer(builder, {x}), builder.bits(1))};
  if (!has_one_word(builder)) return {x, sign_extension(builder, x)};
  const Id biased = builder.compute(Opcode::bit_xor, x, builder.bits(kSign32));
  return {builder.compute(Opcode::int_subtract, biased, builder.bits(kSign32))};
}

// Each half of a word is exact as the fraction of a number whose unit in the last place is 1. So
// only their sum is rounded.
Id int64_as_real(Builder& builder, Entry x) {
  const int half = has_one_word(builder) ? 32 : 16;
  const double shifter = has_one_word(builder) ? 0x1p52 : 0x1p23;
  const double unit = has_one_word(builder) ? 0x1p32 : 0x1p16;
  const auto exact = [&](Id bits, double bias) {
    const Id shifted = builder.compute(Opcode::bit_or, bits, builder.number(shifter));
    return builder.compute(Opcode::subtract, shifted, builder.number(shifter + bias));
  };
  if (!has_one_word(builder)) {
    builder.doubt(builder.compute(
        Opcode::mask_not, builder.compute(Opcode::int_equal, x.im, sign_extension(builder, x.re))));
  }
  const Id low = exact(
      builder.compute(Opcode::bit_and, x.re, builder.bits((std::uint64_t{1} << half) - 1)), 0);
  const Id biased = builder.compute(Opcode::bit_xor, x.re, builder.number(-0.0));
  const Id high = exact(builder.compute(Opcode::shift_right, biased, kNone, kNone, half), unit / 2);
  return builder.compute(Opcode::fma, high, builder.number(unit), low);
}

}  // namespace lanewise
