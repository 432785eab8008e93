// The values of scalar SSA, as expressions of C.
#pragma once

#include <string>

#include "lower/ssa.h"

namespace lanewise::gpu {

/// The type of a number, as words.cuh names it.
const char* type_name(DType dtype);
/// A word with these bits.
std::string constant_text(DType real, std::int64_t bits);
/// How code refers to a value.
std::string value_text(const ssa::Program& program, ssa::Id x);
/// What computes any value but a constant, a load or a loop's counter.
std::string expression_of(const ssa::Program& program, const ssa::Instruction& x);

}  // namespace lanewise::gpu
