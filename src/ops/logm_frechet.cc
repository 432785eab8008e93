// The derivative of the logarithm at a in the direction x, for the rules alone.
#include "ops/common/matrix_functions.h"

namespace lanewise {

constinit const Operation ops::logm_frechet{
    .name = "logm_frechet",
    .inputs = {{"a", "nn"}, {"x", "nn"}},
    .results = {{"df", "nn"}},
    .is_internal = true,
    .body = [](const Values& in, const Flags&) -> Values {
      if (in[0].rows() == 0) return {};
      // An x of another size than a would be lost in its rounding, or a in that of x.
      const Value size = divided(magnitude({in[1]})[0], real(magnitude({in[0]})[0]));
      return {upper_right_block(logm, in[0], in[1], size)};
    },
    .linear = 2,
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {Value(), logm_frechet({step.inputs[0].adjoint(), g[0]})[0]};
    },
};

}  // namespace lanewise
