// The algebra of entries, beside that of matrices: constants, functions of entries, choices, and
// any rearrangement. As there, each function records a step, and an absent value is zero.
#pragma once

#include "ir/algebra.h"

namespace lanewise {

/// Zeros that are known to be so: a product with them may be left out, whatever the other factor.
Value zeros(Graph& graph, const ValueType& type);
inline Value or_zeros(Graph& graph, const Value& x, const ValueType& type) {
  return x ? x : zeros(graph, type);
}
/// From row-major values, for a type that is not complex.
Value literal(Graph& graph, const ValueType& type, std::vector<double> values);
/// One number in each entry.
inline Value filled(Graph& graph, const ValueType& type, double number) {
  return broadcast(literal(graph, {type.dtype}, {number}), type.shape);
}

/// The operands have one type, which is not complex, and one shape. A comparison gives booleans.
Value map(EntryFunction function, const Value& x, const Value& y = {});
/// Whether `map` takes this function of this type.
bool can_map(EntryFunction function, DType dtype);
std::string_view to_string(EntryFunction function);

/// x + sign y, rounded as it is written: unlike `combine`, it is not merged with other sums.
Value added(const Value& x, const Value& y, float sign = 1);

/// x where the condition is not zero, and y elsewhere. The condition may be one number.
Value where(Value condition, const Value& x, const Value& y = {});
/// One real number, which is zero just if every entry of these floating-point values is.
Value any_nonzero(Graph& graph, const Values& values);

/// The entries of x that a window shows, none of them twice.
Value window(const Value& x, Window shown);
/// `base`, of this type, with the entries in the window replaced by those of x.
Value update(const Value& base, const Value& x, Window shown, const ValueType& type);
/// The window that shows all of a value.
Window whole(const Extents& shape);
/// The same entries in the same order.
inline Value reshape(const Value& x, const Extents& shape) { return window(x, whole(shape)); }
/// Along an axis of `Extents`.
Value concatenate(const Values& parts, int axis);
/// As GatherTask describes.
Value take(const Value& x, const Value& indices);
Value scatter_add(const Value& x, const Value& indices, const Extents& shape);

/// `earlier` unless that is 0, else `later` + offset unless `later` is 0.
Value first_failure(const Value& earlier, const Value& later, std::int32_t offset);

/// Whether a step's results change smoothly, and not by jumps alone, with this input.
bool follows_input(const Step& step, int input);

}  // namespace lanewise
