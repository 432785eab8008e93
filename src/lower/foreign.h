// Arithmetic on real and integer types other than a program's own, which it has if it guards.
#pragma once

#include "lower/values.h"

namespace lanewise {

/// As a MapTask computes it. `y` counts only if the function takes two.
Entry foreign_function(ssa::Builder& builder, EntryFunction function, DType dtype, Entry x,
                       Entry y);
Entry foreign_conversion(ssa::Builder& builder, DType from, DType to, Entry x);

}  // namespace lanewise
