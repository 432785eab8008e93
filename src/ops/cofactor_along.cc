// The derivative of the cofactors of a in the direction d, for the rules alone.
#include "ir/entries.h"
#include "ops/common/declare.h"

namespace lanewise {
namespace {

/// x with row i taken from y.
Value with_row(const Value& x, Index i, const Value& y) {
  const Window row{i * x.cols(), {1, x.cols()}, {0, 0, 0, 1}};
  return update(x, window(y, row), row, x.type());
}

}  // namespace

constinit const Operation ops::cofactor_along{
    .name = "cofactor_along",
    .inputs = {{"a", "nn"}, {"d", "nn"}},
    .results = {{"dc", "nn"}},
    // Cofactors are linear in each row but their own. This costs n times more than the formula in
    // a⁻¹, but is right at every rank, whereas that one cancels to noise near a singular matrix.
    .is_internal = true,
    .body = [](const Values& x, const Flags&) -> Values {
      Value total;
      for (Index i = 0; i < x[0].rows(); ++i) {
        total = total + with_row(cofactor({with_row(x[0], i, x[1])})[0], i, {});
      }
      return {total};
    },
    .linear = 2,
    // Its matrix is the Hessian of det, which is symmetric.
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {Value(), cofactor_along({step.inputs[0].conjugated(), g[0]})[0]};
    },
};

}  // namespace lanewise
