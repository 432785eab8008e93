// The entrywise tasks of fused functions, under the terms of tasks.h.
#pragma once

#include "lanewise/tasks.h"

// NumPy's functions of these names, with 1 and 0 for true and false, and:
//   copy      converts to or from int32, where what is no int32 becomes -1
//   quotient  x / y, but 0 for 0 / 0
//   mute      x, but 0 if it is not finite and y is 0
//   where     y if x is not 0, else z
// clang-format off
#define LANEWISE_FOR_EACH_ENTRY_FUNCTION(X)                                                       \
  X(copy) X(negative) X(abs) X(sign) X(floor) X(rint) X(sqrt) X(cbrt) X(exp) X(expm1) X(log)      \
  X(log2) X(log10) X(log1p) X(sin) X(cos) X(tan) X(arcsin) X(arccos) X(arctan) X(sinh) X(cosh)    \
  X(tanh) X(arcsinh) X(arccosh) X(arctanh)                                                        \
  X(add) X(subtract) X(multiply) X(divide) X(quotient) X(remainder) X(power) X(arctan2) X(hypot)  \
  X(copysign) X(minimum) X(maximum) X(less) X(less_equal) X(equal) X(mute)                        \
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

/// to = function(x, y, z), entry by entry, on real matrices of one shape.
struct MapTask {
  static constexpr std::string_view kName = "map";
  EntryFunction function = EntryFunction::copy;
  ConstView x = {}, y = {}, z = {};  ///< as many as the function takes
  View to = {};                      ///< may be exactly one of them

  auto operands() { return std::tie(to, x, y, z); }
};

/// Sets each real matrix to the same values.
struct LiteralTask {
  static constexpr std::string_view kName = "literal";
  const double* values = nullptr;  ///< row-major, in host memory that lasts only for the call
  View to = {};

  auto operands() { return std::tie(to); }
};

}  // namespace lanewise
