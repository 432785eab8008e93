// The entrywise tasks of fused functions, under the terms of tasks.h. But here each operand may be
// of any type that is not complex, and is converted as it is read or written.
#pragma once

#include "lanewise/tasks.h"

// NumPy's and SciPy's functions of these names, with 1 and 0 for true and false, and:
//   root       the square root, as part of a norm: its slope at 0 counts as 0
//   direction  x / y, where y is the length of a vector that has the entry x: 0 if y is 0, and the
//              sign of x if both are infinite
//   where      y if x is not 0, else z
// clang-format off
#define LANEWISE_FOR_EACH_ENTRY_FUNCTION(X)                                                       \
  X(copy) X(negative) X(abs) X(sign) X(floor) X(rint) X(sqrt) X(root) X(cbrt) X(exp) X(expm1)     \
  X(log) X(log2) X(log10) X(log1p) X(sin) X(cos) X(tan) X(arcsin) X(arccos) X(arctan) X(sinh)     \
  X(cosh) X(tanh) X(arcsinh) X(arccosh) X(arctanh) X(erf) X(erfc) X(gammaln)                      \
  X(add) X(subtract) X(multiply) X(divide) X(direction) X(remainder) X(floor_divide) X(power)     \
  X(arctan2) X(hypot) X(copysign) X(nextafter) X(minimum) X(maximum)                              \
  X(less) X(less_equal) X(equal)                                                                  \
  X(bitwise_and) X(bitwise_or) X(bitwise_xor) X(left_shift) X(right_shift)                        \
  X(where)
// clang-format on

namespace lanewise {

#define LANEWISE_ENUMERATE(name) name,
enum class EntryFunction : std::uint8_t { LANEWISE_FOR_EACH_ENTRY_FUNCTION(LANEWISE_ENUMERATE) };
#undef LANEWISE_ENUMERATE

inline constexpr int kEntryFunctions = static_cast<int>(EntryFunction::where) + 1;

constexpr int arity(EntryFunction function) {
  return function < EntryFunction::add ? 1 : function < EntryFunction::where ? 2 : 3;
}

/// to = function(x, y, z), entry by entry, on matrices of one shape. An absent operand is zero.
struct MapTask {
  static constexpr std::string_view kName = "map";
  EntryFunction function = EntryFunction::copy;
  ConstView x = {}, y = {}, z = {};  ///< as many as the function takes
  View to = {};                      ///< may be exactly one of them

  /// What it computes in: float32, float64, or int64 for any integers and booleans.
  [[nodiscard]] DType arithmetic() const {
    const DType dtype = x && function != EntryFunction::where ? x.dtype() : to.dtype();
    return is_floating(dtype) ? compute_type(dtype) : DType::int64;
  }
  auto operands() { return std::tie(to, x, y, z); }
};

/// Sets each matrix to the same values.
struct LiteralTask {
  static constexpr std::string_view kName = "literal";
  const double* values = nullptr;  ///< row-major, in host memory that lasts only for the call
  View to = {};

  auto operands() { return std::tie(to); }
};

/// to[k] = from[indices[k]], or if it `scatters`, to[indices[k]] += from[k] in the order of k.
/// Entries are numbered in row-major order. An index out of range reads zero, or adds nothing.
struct GatherTask {
  static constexpr std::string_view kName = "gather";
  ConstView from = {};
  ConstView indices = {};  ///< int64, with the shape of `to`, or of `from` if it scatters
  View to = {};
  bool scatters = false;

  auto operands() { return std::tie(to, from, indices); }
};

}  // namespace lanewise
