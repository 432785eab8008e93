// The derivative of the exponential at a in the direction x, for the rules alone: the upper right
// block of the exponential of [a x; 0 a].
#include "ops/common/singular.h"

namespace lanewise {

constinit const Operation ops::expm_frechet{
    .name = "expm_frechet",
    .inputs = {{"a", "nn"}, {"x", "nn"}},
    .results = {{"df", "nn"}},
    .is_internal = true,
    .body = [](const Values& in, const Flags&) -> Values {
      const Value& a = in[0];
      const Index n = a.rows();
      if (n == 0) return {};
      // A large x would add squarings, and their errors.
      const Value size = magnitude({in[1]})[0];
      const Value top = join_columns(a, divided(in[1], real(size)), 2 * n);
      const Value whole = expm({join(top, join_columns({}, a, 2 * n), 2 * n)})[0];
      return {multiply(split_columns(split(whole, n).first, n).second, size)};
    },
    .linear = 2,
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {Value(), expm_frechet({step.inputs[0].adjoint(), g[0]})[0]};
    },
};

}  // namespace lanewise
