// c = alpha op(a) op(b) + add, for matmul and matvec.
#pragma once

#include "core/contract.h"
#include "lanewise/backward_tasks.h"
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

/// Both factors' gradients in one pass over g: conj(alpha) g op(b)ᴴ and conj(alpha) op(a)ᴴ g.
inline bool try_product_backward(const Call& call, const Pullback& x, const Flags& flags) {
  const ConstView a = oriented(flags.trans, x.inputs[0]);
  const ConstView b = oriented(flags.trans_b, x.inputs[1]);
  const ConstView& g = x.cotangents[0];
  const auto& [ga, gb, of_add, none] = x.gradients;
  if (!a || !b || !ga || !gb || is_shared(a, g) || is_shared(b, g)) return false;
  if (of_add && of_add.shape() != g.shape()) return false;
  const auto gradient = [&](Trans trans, const ConstView& p, const ConstView& q,
                            const View& to) -> MatmulTask {
    if (trans == Trans::adjoint) return {q.adjoint(), p.adjoint(), {}, to, flags.alpha};
    if (trans == Trans::transpose)
      return {q.transposed(), p.transposed(), {}, to, std::conj(flags.alpha)};
    return {p, q, {}, to, std::conj(flags.alpha)};
  };
  if (!call.try_run(MatmulPairTask{gradient(flags.trans, g, b.adjoint(), ga),
                                   gradient(flags.trans_b, a.adjoint(), g, gb)})) {
    return false;
  }
  if (of_add) call.run(CopyTask{g, of_add});
  return true;
}

inline Values product_body(const Values& x, const Flags& flags) {
  const Value c = product(apply(flags.trans, x[0]), apply(flags.trans_b, x[1]), flags.alpha);
  return {c + broadcast(x[2], c.rows(), c.cols())};
}

}  // namespace lanewise
