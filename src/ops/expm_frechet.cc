// The derivative of the exponential at a in the direction x, for the rules alone: the upper right
// block of the exponential of [a x; 0 a].
#include "ops/common/matrix_functions.h"

namespace lanewise {

constinit const Operation ops::expm_frechet{
    .name = "expm_frechet",
    .inputs = {{"a", "nn"}, {"x", "nn"}},
    .results = {{"df", "nn"}},
    .is_internal = true,
    .body = [](const Values& in, const Flags&) -> Values {
      if (in[0].rows() == 0) return {};
      // A large x would add squarings, and their errors.
      return {upper_right_block(expm, in[0], in[1], magnitude({in[1]})[0])};
    },
    .linear = 2,
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {Value(), expm_frechet({step.inputs[0].adjoint(), g[0]})[0]};
    },
};

}  // namespace lanewise
