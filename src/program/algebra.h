// The matrix algebra that rules and bodies are written in. Each function records a step, simplified
// as far as it can see. An absent value is zero.
#pragma once

#include "program/operation.h"

namespace lanewise {

/// The steps that these functions record. A framework replays them with its own functions.
namespace steps {
extern const Operation product, combine, multiply, sum, spread, split, join, real, as_complex;
}

inline constexpr Weights kLower{1, 1, 0}, kStrictlyLower{1, 0, 0};
inline constexpr Weights kUpper{0, 1, 1}, kStrictlyUpper{0, 0, 1}, kDiagonal{0, 1, 0};

struct Term {
  Value value = {};
  Weights weights = {};
};

/// scale muted(first + second), as CombineTask describes.
Value combine(const Term& first, const Term& second = {}, const Value& scale = {},
              const Value& gate = {});
inline Value operator+(const Value& x, const Value& y) { return combine({x}, {y}); }
inline Value operator-(const Value& x, const Value& y) { return combine({x}, {y, {-1, -1, -1}}); }
inline Value operator-(const Value& x) { return Value() - x; }
inline Value operator*(float c, const Value& x) { return combine({x, {c, c, c}}); }
inline Value masked(const Value& x, const Weights& weights) { return combine({x, weights}); }
Value projected(const Value& x, Structure structure);

/// alpha a b, summed along the batch axes that `keeps` leaves out.
Value product(Value a, Value b, std::complex<double> alpha = 1, Axes keeps = kAllAxes);
inline Value operator*(const Value& a, const Value& b) { return product(a, b); }
inline Value apply(Trans trans, const Value& a) {
  return a.viewed(trans != Trans::none, trans == Trans::adjoint);
}

/// Entry by entry. `y` has the type of `x`, and may have one row or one column.
Value multiply(const Value& x, const Value& y);

/// Sums the axes that become 1, and the batch axes that `keeps` leaves out. The latter sum moves
/// into the terms of x, and theirs, down to `depth`.
Value sum(const Value& x, Index rows, Index cols, Axes keeps = kAllAxes, int depth = 8);
/// Repeats axes of length 1.
Value spread(const Value& x, Index rows, Index cols);

/// The first `rows` rows and the rest, of which an empty one is absent.
std::pair<Value, Value> split(const Value& x, Index rows);
std::pair<Value, Value> split_columns(const Value& x, Index cols);
/// One above the other, with `rows` rows in all.
Value join(const Value& top, const Value& bottom, Index rows);
Value join_columns(const Value& left, const Value& right, Index cols);

Value real(const Value& x);
/// A real `x` as `dtype`, which may be complex.
Value as_type(const Value& x, DType dtype);

/// For transposes: x, but zero in each matrix whose cotangents are zero. That is what keeps the NaN
/// of a failed matrix out of the gradients, once the user has masked its result.
Value muted(const Value& x);

}  // namespace lanewise
