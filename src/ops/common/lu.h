// What the operations on a = p l u share.
#pragma once

#include "ops/common/system.h"

namespace lanewise {

inline constexpr Operand kPivots{.name = "pivots", .core = "k.", .type = Type::int32};

/// Where `lu` holds each triangle.
inline constexpr Flags kOfL{.unit_diagonal = true}, kOfU{.triangle = Triangle::upper};

/// op(p) x.
inline Value permuted(const Value& x, const Value& pivots, Trans trans) {
  return ops::permute({x, pivots}, {.trans = trans})[0];
}

}  // namespace lanewise
