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

/// Entry (i, j) is that of x at (i + down, j + across), round the edges.
Value rolled(const Value& x, Index down, Index across) {
  const Index n = x.rows();
  std::vector<double> entries(n * n);
  for (Index e = 0; e < n * n; ++e) {
    const Index source = (e / n + down) % n * n + (e + across) % n;
    entries[e] = static_cast<double>(source);
  }
  return take(x, literal(*x.graph, {DType::int64, x.shape()}, std::move(entries)));
}

/// Of order 2, a cofactor is the opposite entry, with a sign. Of order 3, it is a determinant of
/// order 2, whose sign the rolling takes care of.
Value of_small(const Value& a, const Value& d) {
  if (a.rows() == 2) return masked(rolled(d, 1, 1), {-1, 1, -1});
  const auto mixed = [](const Value& x, const Value& y) {
    return multiply(rolled(x, 1, 1), rolled(y, 2, 2)) - multiply(rolled(x, 1, 2), rolled(y, 2, 1));
  };
  return mixed(d, a) + mixed(a, d);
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
      if (x[0].rows() == 2 || x[0].rows() == 3) return {of_small(x[0], x[1])};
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
