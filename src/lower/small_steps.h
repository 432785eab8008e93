// The operations of src/ops on small matrices, as instructions.
#pragma once

#include "ir/graph.h"
#include "lower/builder.h"

namespace lanewise {

/// A matrix's entries in row-major order. The two parts of a complex one alternate.
using Words = std::vector<ssa::Id>;

/// The largest side of an operand that `inline_step` may take.
inline constexpr Index kLargestInlinedSide = 12;

/// The words of each result of a step, or none if the kernels must be called.
/// `inputs` has the words of each input as the step sees it, so already transposed and conjugated.
/// An int32 is a word's low bits, and every other operand is in the builder's precision.
///
/// Unless the builder guards, the instructions only take the usual way. They doubt each item that
/// might fail, or that needs the kernels' care, so `info` is 0 for the others.
std::optional<std::vector<Words>> inline_step(ssa::Builder& builder, const Step& step,
                                              std::span<const Words> inputs);

}  // namespace lanewise
