// What det and slogdet share.
#pragma once

#include "ops/common/declare.h"

namespace lanewise {

/// A singular matrix is no failure here.
inline Call::Failure determinant_failure(const Flags& flags) {
  return is_general(flags) ? nullptr : not_positive_definite;
}

inline void run_determinant(const Call& call, const Job& job) {
  const View& value = job.results[0];
  const View& log_abs = job.results[1];
  if (job.inputs[0].rows() > 0) {
    call.run(DetTask{job.inputs[0], value, log_abs, job.flags.assume, job.status});
    return;
  }
  fill_with_identity(call, value);  // the empty product
  if (log_abs) call.run(CopyTask{.to = log_abs});
}

/// tr(xᵀ y).
inline Value inner(const Value& x, const Value& y) { return sum(multiply(x, y), 1, 1); }

}  // namespace lanewise
