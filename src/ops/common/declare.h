// What a declaration is written with.
#pragma once

// IWYU pragma: begin_exports
#include <limits>

#include "core/message.h"
#include "ir/algebra.h"
#include "lanewise/lanewise.h"
#include "program/execute.h"
#include "program/replay.h"
// IWYU pragma: end_exports

namespace lanewise {

inline std::string zero_pivot(std::int32_t info) {
  return message("is singular: pivot ", info, " is zero");
}
inline std::string zero_diagonal(std::int32_t info) {
  return message("is singular: diagonal entry ", info, " is zero");
}

template <Call::Failure kFailure>
Call::Failure always(const Flags& /*flags*/) {
  return kFailure;
}

inline bool is_general(const Flags& flags) { return flags.assume == Assume::general; }
inline bool is_upper(const Flags& flags) { return flags.triangle == Triangle::upper; }

inline Structure hermitian(const Flags& /*flags*/) { return Structure::hermitian; }
inline Structure as_assumed(const Flags& flags) {
  return is_general(flags) ? Structure::general : Structure::hermitian;
}
inline Structure triangular(const Flags& flags) {
  if (flags.unit_diagonal) return is_upper(flags) ? Structure::unit_upper : Structure::unit_lower;
  return is_upper(flags) ? Structure::upper : Structure::lower;
}

/// Tasks read and write the lower triangle: a Hermitian a = uᴴ u has aᵀ = uᵀ (uᵀ)ᴴ.
template <class Stack>
Stack as_lower(const Stack& stack, const Flags& flags) {
  return is_upper(flags) ? stack.transposed() : stack;
}

/// The gap above 1.
inline double epsilon(DType dtype) {
  if (is_half(dtype)) return dtype == DType::float16 ? 0x1p-10 : 0x1p-7;
  return real_type(dtype) == DType::float32 ? std::numeric_limits<float>::epsilon()
                                            : std::numeric_limits<double>::epsilon();
}

/// Sets k = min(m, n).
inline void derive_shorter_side(Signature& call) {
  call.set('k', std::min(call.length('m'), call.length('n')));
}

/// For a flag that asks more of the m x n first input than its declaration does.
inline void require_square(const Signature& call, const char* flag) {
  if (call.length('m') == call.length('n')) return;
  throw ValueError(message(call.operation().name, ": with ", flag,
                           ", a must be square matrices (..., n, n), got shape ",
                           call.shape(call.operation().inputs[0])));
}

inline const Shape* shape_if_present(const ConstView& x) { return x ? &x.shape() : nullptr; }

inline void fill_with_identity(const Call& call, const View& stack) {
  call.run(CopyTask{.to = stack, .diagonal = CopyTask::Diagonal::one});
}

/// Whether some matrix of a stack serves several of another's.
inline bool is_shared(const ConstView& stack, const ConstView& among) {
  return element_count(distinct_matrices(stack).batch_shape()) < element_count(among.batch_shape());
}

}  // namespace lanewise
