// The arithmetic on int64 that counters need, as instructions. In a program of float32 such a
// number is two words.
#pragma once

#include "lower/values.h"

namespace lanewise {

/// Whether `integer_function` has it.
bool is_counting(EntryFunction function);
/// A comparison gives a boolean.
Entry integer_function(ssa::Builder& builder, EntryFunction function, Entry x, Entry y);

/// The mask of the items for which an int32 or int64 is not 0.
ssa::Id is_nonzero_integer(ssa::Builder& builder, Entry x);
/// From an int32 or a boolean.
Entry as_int64(ssa::Builder& builder, DType from, ssa::Id x);
/// Rounded to the program's type. In float32 it doubts a number that does not fit 32 bits.
ssa::Id int64_as_real(ssa::Builder& builder, Entry x);

}  // namespace lanewise
