// The one masking rule: what a `where` drops adds exactly nothing to a derivative, even if it is
// NaN.
//
// A zero tangent or cotangent would not do, since 0 times NaN is NaN. Nor can every zero count as
// dropped: that would give sqrt(x)² a slope of 0 at 0. So each linear value carries the mask
// outside which it is zero by construction. It may hold anything there, and is cleared only before
// it meets a value with another mask, is summed, or is returned.
#pragma once

#include "ir/graph.h"

namespace lanewise {

/// A copy of a derivative's graph under that rule, without its dead steps.
///
/// The caller's own `where` shows only as cotangents that are zero. So an item whose `seeds` are
/// all zero gets gradients of zero. Unless this is `first_order`, that is done only where they
/// would not be finite, which keeps the derivative with respect to a zero seed right.
std::shared_ptr<Graph> with_masks(Graph& graph, const Values& seeds, bool first_order);

/// The algebra of masks. A mask is true where it is not zero, and is never negative. It has the
/// shape of its value, or one entry for all. An absent mask is true everywhere.
namespace masks {

/// In the graph's real type, in which masks can be summed and moved as any value is.
Value counts(Graph& graph, const Value& mask, const Extents& shape);
Value either(const Value& a, const Value& b);
/// `mask`, but false where the condition is not `side`.
Value on_side(const Value& condition, bool side, const Value& mask);
/// True where any entry is true that a sum to this shape would take.
Value reduced(const Value& mask, const Extents& shape);

}  // namespace masks

}  // namespace lanewise
