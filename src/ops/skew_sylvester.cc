// The skew w with p w + w p = c - cᴴ, for the rules alone. As one step, it keeps the derivatives of
// eigenvectors out of its own.
#include "ops/common/singular.h"

namespace lanewise {

constinit const Operation ops::skew_sylvester{
    .name = "skew_sylvester",
    .inputs = {{.name = "p", .core = "nn", .structure = hermitian}, {"c", "nn"}},
    .results = {{"w", "nn"}},
    .body = [](const Values& in, const Flags&) -> Values {
      const auto [values, v, third, fourth] = eigh({in[0]});
      return {v * over_sums(v.adjoint() * in[1] * v, values) * v.adjoint()};
    },
    .rule =
        [](const Point& at, const Values& d) {
          return skew_sylvester({at.inputs[0], d[1] - at.results[0] * d[0]});
        },
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {Value(), muted(skew_sylvester({step.inputs[0], g[0]})[0])};
    },
};

}  // namespace lanewise
