// The algebra of entries, which fused functions add to that of matrices: constants, functions of
// real entries, and any regular part of a matrix.
#pragma once

#include "program/algebra.h"

namespace lanewise {

namespace steps {
extern const Operation literal, map, window, embed, imag;
}

/// A real matrix. Its row-major values must outlive the program.
Value literal(Program& program, DType dtype, Index rows, Index cols, const double* values);
/// A number in each entry of a real matrix with this node's precision and shape.
Value filled(Program& program, const Node& like, double number);
/// x, or zeros like this node if it is absent.
Value or_zeros(Program& program, const Value& x, const Node& like);

/// The operands are real, and have one shape.
Value map(EntryFunction function, const Value& x, const Value& y = {}, const Value& z = {});
/// Between a real type and int32.
Value converted(const Value& x, DType dtype);

/// x + sign y, rounded as it is written: unlike `combine`, it is not merged with other sums.
Value added(const Value& x, const Value& y, float sign = 1);

/// The `rows` x `cols` entries of x that a window shows.
Value window(const Value& x, const Window& window, Index rows, Index cols);
/// A `rows` x `cols` matrix that has x in the window, and zeros elsewhere.
Value embed(const Value& x, const Window& window, Index rows, Index cols);

/// Absent if x is real.
Value imag(const Value& x);
/// Either part may be absent.
Value complex_of(const Value& re, const Value& im);

/// Whether the step's result changes smoothly, and not by jumps alone, with this input.
bool follows_input(const Step& step, int input);

std::string_view to_string(EntryFunction function);

}  // namespace lanewise
