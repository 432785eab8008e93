#include "lower/foreign.h"

namespace lanewise {
namespace {

using ssa::Builder;
using ssa::Id;
using ssa::kNone;
using ssa::Opcode;

struct Number {
  Id id;
  DType dtype;
};

/// A boolean is held as a real.
DType held_as(const Builder& builder, DType dtype) {
  return dtype == DType::boolean ? builder.real() : dtype;
}

Number number_in(Builder& builder, Entry x, DType dtype) {
  dtype = held_as(builder, dtype);
  return {dtype == builder.real() ? x.re : builder.typed(Opcode::from_words, x.re, x.im, dtype),
          dtype};
}

/// A half type converts only to and from float32.
Number converted(Builder& builder, Number x, DType to) {
  if (x.dtype == to) return x;
  if (is_half(x.dtype) || is_half(to))
    x = x.dtype == DType::float32
            ? x
            : Number{builder.typed(Opcode::convert, x.id, kNone, DType::float32), DType::float32};
  return {x.dtype == to ? x.id : builder.typed(Opcode::convert, x.id, kNone, to), to};
}

Entry entry_of(Builder& builder, Number x, DType dtype) {
  x = converted(builder, x, held_as(builder, dtype));
  if (x.dtype == builder.real()) return {x.id};
  const Id low = builder.typed(Opcode::to_word, x.id, kNone, 0);
  const bool is_wide = size_of(dtype) > size_of(builder.real());
  return {low, is_wide ? builder.typed(Opcode::to_word, x.id, kNone, 1) : ssa::kZero};
}

}  // namespace

Entry foreign_function(Builder& builder, EntryFunction function, DType dtype, Entry x, Entry y) {
  const DType arithmetic = is_floating(dtype) ? compute_type(dtype) : DType::int64;
  const auto operand = [&](Entry z) {
    return converted(builder, number_in(builder, z, dtype), arithmetic).id;
  };
  const Id first = operand(x);
  const Id second = arity(function) == 2 ? operand(y) : kNone;
  const bool compares = function >= EntryFunction::less && function <= EntryFunction::equal;
  return entry_of(builder, {builder.typed(Opcode::function, first, second, function), arithmetic},
                  compares ? DType::boolean : dtype);
}

Entry foreign_conversion(Builder& builder, DType from, DType to, Entry x) {
  return entry_of(builder, number_in(builder, x, from), to);
}

}  // namespace lanewise
