#include "backends/cuda/codegen/expressions.h"

#include <bit>
#include <charconv>
#include <cmath>

#include "core/message.h"
#include "lanewise/map_tasks.h"

namespace lanewise::gpu {
namespace {

using ssa::Id;
using ssa::Instruction;
using ssa::kNone;
using ssa::Program;
using enum ssa::Opcode;

template <class Number, class... Format>
std::string digits_of(Number x, Format... format) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), x, format...).ptr};
}

/// As an operand of real arithmetic, where a change of sign costs nothing. Elsewhere that stays an
/// operation on bits: a word may hold an integer, which a GPU's negation could take for NaN.
std::string real_text(const Program& program, Id x) {
  const auto is_sign = [&](Id y) {
    const Instruction& bits = program.instructions[y];
    return bits.opcode == constant && static_cast<std::uint64_t>(bits.immediate) ==
                                          std::uint64_t{1} << (8 * size_of(program.real) - 1);
  };
  const Instruction& made = program.instructions[x];
  const auto [a, b, none] = made.operands;
  if (made.opcode == bit_and_not && is_sign(a)) return message("fabs(", real_text(program, b), ")");
  if (made.opcode == bit_xor && (is_sign(a) || is_sign(b)))
    return message("(-", real_text(program, is_sign(a) ? b : a), ")");
  return value_text(program, x);
}

/// In a pattern, a to c are the operands, A to C the same for real arithmetic, and k the immediate.
/// Each follows a $.
std::string pattern_of(const Instruction& x) {
#define LANEWISE_NAME(name) #name,
  static constexpr std::array kFunctions{LANEWISE_FOR_EACH_ENTRY_FUNCTION(LANEWISE_NAME)};
#undef LANEWISE_NAME
  const auto type = [&] { return type_name(static_cast<DType>(x.immediate)); };
  switch (x.opcode) {
      // clang-format off
    case add:          return "$A + $B";
    case subtract:     return "$A - $B";
    case multiply:     return "$A * $B";
    case divide:       return "$A / $B";
    case sqrt:         return "sqrt($A)";
    case floor:        return "floor($A)";
    case rint:         return "rint($A)";
    case fma:          return "fma($A, $B, $C)";
    case fnma:         return "fma(-$A, $B, $C)";
    case fms:          return "fma($A, $B, -$C)";
    case minimum:      return "$A < $B ? $a : $b";
    case maximum:      return "$A > $B ? $a : $b";
    case bit_and:      return "real_of(bits_of($a) & bits_of($b))";
    case bit_or:       return "real_of(bits_of($a) | bits_of($b))";
    case bit_xor:      return "real_of(bits_of($a) ^ bits_of($b))";
    case bit_and_not:  return "real_of(~bits_of($a) & bits_of($b))";
    case int_add:      return "real_of(bits_of($a) + bits_of($b))";
    case int_subtract: return "real_of(bits_of($a) - bits_of($b))";
    case shift_left:   return "real_of(bits_of($a) << $k)";
    case shift_right:  return "real_of(bits_of($a) >> $k)";
    case select:       return "$a ? $b : $c";
    case less:         return "$A < $B";
    case less_equal:   return "$A <= $B";
    case equal:        return "$A == $B";
    case int_equal:    return "bits_of($a) == bits_of($b)";
    case int_greater:  return "signed_of($a) > signed_of($b)";
    case mask_and:     return "$a && $b";
    case mask_or:      return "$a || $b";
    case mask_and_not: return "!$a && $b";
    case mask_not:     return "!$a";
    case from_words:   return message("from_words<", type(), ">($a, $b)");
    case to_word:      return "to_word<$k>($a)";
    case convert:      return message("converted<", type(), ">($a)");
    case logb:         return "logb($a)";
    case ldexp:        return "ldexp($a, int($B))";
    case index:        return "int(signed_of($a))";
    case offset:       return x.operands[0] == kNone ? "$k * $b" : "$a + $k * $b";
    // clang-format on
    case function:
      return message("entry_value(F::", kFunctions.at(x.immediate),
                     x.operands[1] == kNone ? ", $a)" : ", $a, $b)");
    default: throw std::logic_error("lanewise: a GPU has no such instruction");
  }
}

}  // namespace

const char* type_name(DType dtype) {
  switch (dtype) {
    case DType::float16: return "Float16";
    case DType::bfloat16: return "BFloat16";
    case DType::float32: return "float";
    case DType::float64: return "double";
    case DType::int32: return "int";
    case DType::int64: return "std::int64_t";
    default: return "std::uint8_t";
  }
}

std::string constant_text(DType real, std::int64_t bits) {
  const auto spelled = [&](auto x, const char* suffix) {
    if (!std::isnormal(x) && bits != 0)
      return message("real_of(0x", digits_of(static_cast<std::uint64_t>(bits), 16), ")");
    const std::string digits = digits_of(x, std::chars_format::scientific) + suffix;
    return x < 0 ? message("(", digits, ")") : digits;
  };
  return real == DType::float64
             ? spelled(std::bit_cast<double>(bits), "")
             : spelled(std::bit_cast<float>(static_cast<std::uint32_t>(bits)), "f");
}

std::string value_text(const Program& program, Id x) {
  const Instruction& made = program.instructions[x];
  return made.opcode == constant ? constant_text(program.real, made.immediate) : message("v", x);
}

std::string expression_of(const Program& program, const Instruction& x) {
  const std::string pattern = pattern_of(x);
  std::string text;
  for (auto letter = pattern.begin(); letter != pattern.end(); ++letter) {
    if (*letter != '$') {
      text += *letter;
    } else if (*++letter == 'k') {
      text += std::to_string(x.immediate);
    } else {
      text += *letter < 'a' ? real_text(program, x.operands.at(*letter - 'A'))
                            : value_text(program, x.operands.at(*letter - 'a'));
    }
  }
  return text;
}

}  // namespace lanewise::gpu
