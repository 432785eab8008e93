// c = alpha op(a) op(b) + add, for matmul and matvec.
#pragma once

#include "ops/common/declare.h"
#include "program/contract.h"

namespace lanewise {

inline void run_product(const Call& call, const Job& job) {
  const auto op = [](Trans trans, const ConstView& x) {
    if (trans == Trans::none) return x;
    return trans == Trans::transpose ? x.transposed() : x.adjoint();
  };
  const ConstView& add = job.inputs[2];
  const View& c = job.results[0];
  multiply(call, {op(job.flags.trans, job.inputs[0]), op(job.flags.trans_b, job.inputs[1]),
                  add ? add.broadcast_to(c.shape()) : add, c, job.flags.alpha});
}

inline Values product_body(const Values& x, const Flags& flags) {
  const Value c = product(apply(flags.trans, x[0]), apply(flags.trans_b, x[1]), flags.alpha);
  return {c + spread(x[2], c.rows(), c.cols())};
}

}  // namespace lanewise
