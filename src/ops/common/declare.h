// What a declaration is written with.
#pragma once

// IWYU pragma: begin_exports
#include "core/message.h"
#include "lanewise/lanewise.h"
#include "program/algebra.h"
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
inline std::string not_positive_definite(std::int32_t info) {
  return message("is not positive definite: leading minor ", info, " is not");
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

inline const Shape* shape_if_present(const ConstView& x) { return x ? &x.shape() : nullptr; }

inline void fill_with_identity(const Call& call, const View& stack) {
  call.run(CopyTask{.to = stack, .diagonal = CopyTask::Diagonal::one});
}

}  // namespace lanewise
