// The second derivative of a Hermitian function at a in the directions x and y, for the rules
// alone.
#include "ops/common/spectral.h"

namespace lanewise {

constinit const Operation ops::second_frechet{
    .name = "second_frechet",
    .inputs = {kHermitian, {"x", "nn"}, {"y", "nn"}},
    .results = {{"ddf", "nn"}},
    .flags = "upper function p",
    .is_internal = true,
    .body = [](const Values& in, const Flags& flags) -> Values {
      return {in_eigenbasis(eigh({in[0]}, flags), in[1], in[2], flags)};
    },
    .rule = [](const Point& at, const Values& d) -> Values {
      if (d[0]) throw NoDerivative("lanewise: Hermitian functions have no third derivative");
      const Value a = at.inputs[0];
      return {(d[1] ? second_frechet({a, at.inputs[2], d[1]}, at.flags())[0] : Value()) +
              (d[2] ? second_frechet({a, at.inputs[1], d[2]}, at.flags())[0] : Value())};
    },
    // tr(z ddf) is symmetric in x, y and z.
    .transpose = [](const Step& step, const Values& g) -> Values {
      const Values operands{step.inputs[0], step.inputs[1].adjoint(), g[0]};
      return {Value(), Value(), second_frechet(operands, step.flags())[0]};
    },
};

}  // namespace lanewise
