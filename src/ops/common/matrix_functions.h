// What the functions of a general matrix share.
#pragma once

#include "ir/entries.h"
#include "ops/common/singular.h"

namespace lanewise {

/// In the type of `like`, which may be real if x is so but for rounding.
inline Value in_type_of(const Value& like, const Value& x) {
  return is_complex(like.dtype()) ? x : real(x);
}

inline Values complex_schur(const Value& a) {
  return ops::schur({a}, {.output = SchurOutput::complex});
}

/// z f(t) zᴴ, for a = z t zᴴ. If f(t) fails, `info` is 1 + `info_offset`.
inline Value schur_function(const Value& a, TriangularTask::Goal goal, int info_offset = 0) {
  if (a.rows() == 0) return {};
  const Values factors = complex_schur(a);
  const Flags flags{.output = is_complex(a.dtype()) ? SchurOutput::complex : SchurOutput::real,
                    .goal = goal,
                    .info_offset = info_offset};
  const Value z = factors[1];
  return in_type_of(a, z * ops::triangular_function({factors[0]}, flags)[0] * z.adjoint());
}

/// The derivative of a function at a in the direction x, from its value at [a x / size; 0 a].
inline Value upper_right_block(const Operation& function, const Value& a, const Value& x,
                               const Value& size) {
  const Index n = a.rows();
  const Value top = join_columns(a, divided(x, real(size)), 2 * n);
  const Value whole = function({join(top, join_columns({}, a, 2 * n), 2 * n)})[0];
  return multiply(split_columns(split(whole, n).first, n).second, size);
}

}  // namespace lanewise
