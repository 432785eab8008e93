// The skew w with p w + w p = c - cᴴ, for the rules alone. As one step, it keeps the derivatives of
// eigenvectors out of its own. It is NaN if two eigenvalues of p sum to zero or, unless they are
// signed, one is zero. If p was formed as uᴴ (...) u, it has the rounding of the basis `u` too.
#include "ops/common/singular.h"

namespace lanewise {

constinit const Operation ops::skew_sylvester{
    .name = "skew_sylvester",
    .inputs = {{.name = "p", .core = "nn", .structure = hermitian},
               {"c", "nn"},
               {.name = "u", .core = "mn", .optional = true}},
    .results = {{"w", "nn"}},
    .flags = "rotation",
    .is_internal = true,
    .body = [](const Values& in, const Flags& flags) -> Values {
      const Values pairs = eigh({in[0]});
      const Value v = pairs[1];
      const Value both = in[2] ? join(v, in[2] * v, v.rows() + in[2].rows()) : v;
      Flags judged = of_singular_values(flags.rotation);
      judged.needs_sums = true;
      const Value s = slack({both, pairs[0]}, judged)[0];
      return {v * over_sums(v.adjoint() * in[1] * v, s) * v.adjoint()};
    },
    .rule = [](const Point& at, const Values& d) -> Values {
      const Value dc = d[1] - at.results[0] * d[0];
      return dc ? skew_sylvester({at.inputs[0], dc, at.inputs[2]}, at.flags()) : Values{};
    },
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {Value(), skew_sylvester({step.inputs[0], g[0], step.inputs[2]}, step.flags())[0]};
    },
};

}  // namespace lanewise
