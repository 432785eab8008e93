// The matrix algebra that rules and bodies are written in. Each function records a step, simplified
// as far as it can see. An absent value is zero.
#pragma once

#include "ir/primitives.h"

namespace lanewise {

inline constexpr Weights kLower{1, 1, 0}, kStrictlyLower{1, 0, 0};
inline constexpr Weights kUpper{0, 1, 1}, kStrictlyUpper{0, 0, 1}, kDiagonal{0, 1, 0};

struct Term {
  Value value = {};
  Weights weights = {};
};

/// scale (first + second), as CombineTask describes.
Value combine(const Term& first, const Term& second = {}, const Value& scale = {});
inline Value operator+(const Value& x, const Value& y) { return combine({x}, {y}); }
inline Value operator-(const Value& x, const Value& y) { return combine({x}, {y, {-1, -1, -1}}); }
inline Value operator-(const Value& x) { return Value() - x; }
inline Value operator*(float c, const Value& x) { return combine({x, {c, c, c}}); }
inline Value masked(const Value& x, const Weights& weights) { return combine({x, weights}); }
Value projected(const Value& x, Structure structure);
/// Onto the structure of operand i, if it has one.
inline Value projected(const Value& x, const OperandList& operands, int i, const Flags& flags) {
  const bool has_structure = i < operands.size() && operands[i].structure != nullptr;
  return has_structure ? projected(x, operands[i].structure(flags)) : x;
}

/// alpha a b, summed along the batch axes that `keeps` leaves out.
Value product(Value a, Value b, Alpha alpha = 1, Axes keeps = kAllAxes);
inline Value operator*(const Value& a, const Value& b) { return product(a, b); }
inline Value apply(Trans trans, const Value& a) {
  return a.viewed(trans != Trans::none, trans == Trans::adjoint);
}
/// If x is a transposed or conjugated product, that product computed as x lies. Otherwise x.
Value reoriented(const Value& x);

/// Entry by entry. `y` has the type of `x`, and may have one row or one column.
Value multiply(const Value& x, const Value& y);

/// Sums along the axes that become 1.
Value sum(const Value& x, const Extents& shape);
inline Value sum(const Value& x, Index rows, Index cols) { return sum(x, {rows, cols}); }
/// Sums along the batch axes that `keeps` leaves out. The sum moves into the terms of x, and
/// theirs, down to `depth`, so that they need not be stored.
Value sum_over_batch(const Value& x, Axes keeps, int depth = 8);
/// Repeats axes of length 1.
Value broadcast(const Value& x, const Extents& shape);
inline Value broadcast(const Value& x, Index rows, Index cols) {
  return broadcast(x, {rows, cols});
}

/// The first `rows` rows and the rest, of which an empty one is absent.
std::pair<Value, Value> split(const Value& x, Index rows);
std::pair<Value, Value> split_columns(const Value& x, Index cols);
/// One above the other, with `rows` rows in all.
Value join(const Value& top, const Value& bottom, Index rows);
Value join_columns(const Value& left, const Value& right, Index cols);

Value real(const Value& x);
/// Absent if x is real.
Value imag(const Value& x);
/// Either part may be absent.
Value complex_of(const Value& re, const Value& im);
/// Converts as NumPy's `astype` does.
Value as_type(const Value& x, DType dtype);

}  // namespace lanewise
