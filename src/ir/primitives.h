// The steps that are not operations of src/ops. algebra.h and entries.h record them.
#pragma once

#include "ir/operation.h"

// clang-format off
#define LANEWISE_FOR_EACH_PRIMITIVE(X)                                                            \
  /* arithmetic.cc */ X(product) X(combine) X(multiply) X(sum) X(real) X(imag) X(as_complex)      \
  /* map.cc */ X(map) X(convert)                                                                  \
  /* movement.cc */ X(zeros) X(literal) X(broadcast) X(window) X(update) X(concatenate) X(take)   \
  X(scatter_add)                                                                                  \
  /* control.cc */ X(where) X(any_nonzero) X(first_failure) X(stop_gradient) X(custom_rule)       \
  X(implicit_root)                                                                                \
  /* loops.cc */ X(loop)                                                                          \
  /* derivatives.cc */ X(jvp) X(jacobian)
// clang-format on

namespace lanewise {

namespace primitives {
#define LANEWISE_DECLARE(name) extern const Operation name;
LANEWISE_FOR_EACH_PRIMITIVE(LANEWISE_DECLARE)
#undef LANEWISE_DECLARE
}  // namespace primitives

/// Of an `implicit_root`, whose derivative takes a pass for each.
inline constexpr Index kMostUnknowns = 1024;

/// Whether each entry of its result depends on the same entry of its inputs alone.
inline bool is_entrywise(const Operation* x) {
  return x == &primitives::map || x == &primitives::convert || x == &primitives::combine ||
         x == &primitives::multiply || x == &primitives::real || x == &primitives::imag ||
         x == &primitives::as_complex || x == &primitives::stop_gradient;
}

/// Whether each entry of its result is an entry of an input, or zero.
inline bool only_moves_entries(const Operation* x) {
  return x == &primitives::broadcast || x == &primitives::window || x == &primitives::update ||
         x == &primitives::concatenate || x == &primitives::take;
}

/// Calls `visit(i, window)` with the place of each part of a concatenation.
void for_each_place(const Step& step, FunctionRef<void(int, const Window&)> visit);

// For the primitives' own definitions.

/// Whether a step has no input beyond the first `most`, and has the first `least`.
inline bool has_inputs(const Step& step, int least, int most) {
  for (int i = 0; i < std::max(least, step.inputs.size()); ++i) {
    if (step.inputs[i] ? i >= most : i < least) return false;
  }
  return true;
}

inline bool is_absent_or(const Value& x, const ValueType& type) { return !x || x.type() == type; }

inline bool broadcasts_to(const Extents& from, const Extents& to) {
  return broadcasts_to(from.padded(), to.padded());
}

/// A stack of a value's matrices, with the value's four axes last.
template <class Byte>
BasicView<Byte> with_item_axes(const BasicView<Byte>& stack, const Extents& shape) {
  const Index row = stack.row_stride();
  return stack.restrided(stack.batch_shape().followed_by({shape[0], shape[1], shape[2], shape[3]}),
                         stack.strides().without_last(2).followed_by(
                             {shape[1] * shape[2] * row, shape[2] * row, row, stack.col_stride()}));
}

/// What a failed item gives in each entry of a result.
inline double failed_value(DType dtype) {
  if (is_floating(dtype)) return std::numeric_limits<double>::quiet_NaN();
  return dtype == DType::boolean ? 0 : -1;
}

/// to = from for any type. An absent `from` is zero.
void assign(const Call& call, const ConstView& from, const View& to);

/// Calls `run` on the real parts of the views and, if `to` is complex, on the imaginary parts.
void for_each_part(const Call& call, const ConstView& x, const ConstView& y, const View& to,
                   FunctionRef<void(const ConstView&, const ConstView&, const View&)> run);

}  // namespace lanewise
