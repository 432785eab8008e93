// c = alpha op(a) op(b) + add, for matmul and matvec.
#pragma once

#include "core/contract.h"
#include "ops/common/declare.h"

namespace lanewise {

inline ConstView oriented(Trans trans, const ConstView& x) {
  if (trans == Trans::none) return x;
  return trans == Trans::transpose ? x.transposed() : x.adjoint();
}

inline void run_product(const Call& call, const Job& job) {
  const ConstView& add = job.inputs[2];
  const View& c = job.results[0];
  multiply(call,
           {oriented(job.flags.trans, job.inputs[0]), oriented(job.flags.trans_b, job.inputs[1]),
            add ? add.broadcast_to(c.shape()) : add, c, job.flags.alpha});
}

inline Values product_body(const Values& x, const Flags& flags) {
  const Value c = product(apply(flags.trans, x[0]), apply(flags.trans_b, x[1]), flags.alpha);
  return {c + broadcast(x[2], c.rows(), c.cols())};
}

}  // namespace lanewise
