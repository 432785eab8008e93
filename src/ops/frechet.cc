// The derivative of a Hermitian function at a in the direction x, for the rules alone. As one
// step, it keeps the derivatives of eigenvectors out of its own.
#include "ops/common/spectral.h"

namespace lanewise {

constinit const Operation ops::frechet{
    .name = "frechet",
    .inputs = {kHermitian, {"x", "nn"}},
    .results = {{"df", "nn"}},
    .flags = "upper function p",
    .is_internal = true,
    .body = [](const Values& in, const Flags& flags) -> Values {
      return {in_eigenbasis(eigh({in[0]}, flags), in[1], {}, flags)};
    },
    .rule = [](const Point& at, const Values& d) -> Values {
      const Value& a = at.inputs[0];
      return {(d[1] ? frechet({a, d[1]}, at.flags())[0] : Value()) +
              (d[0] ? second_frechet({a, at.inputs[1], d[0]}, at.flags())[0] : Value())};
    },
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {Value(), frechet({step.inputs[0], g[0]}, step.flags())[0]};
    },
};

}  // namespace lanewise
