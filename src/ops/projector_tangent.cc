// The tangent z of p = a⁺ a, for a tall a whose aᴴ a has the tangent c, for the rules alone. As one
// step, it keeps the derivatives of singular vectors out of its own.
#include "ops/common/least_squares.h"

namespace lanewise {

constinit const Operation ops::projector_tangent{
    .name = "projector_tangent",
    .inputs = {{"a", "mn"}, {"c", "nn"}},
    .results = {{"z", "nn"}},
    .flags = "rtol",
    .is_internal = true,
    .body = [](const Values& in, const Flags& flags) -> Values {
      const Values factors = svd({in[0]});
      const Value vh = factors[2];
      return {vh.adjoint() * across_cut({vh * in[1] * vh.adjoint(), factors[1]}, flags)[0] * vh};
    },
    // [aᴴ a, z] = [p, c] gives the blocks of dz across the cut, and z = p z + z p the others.
    .rule = [](const Point& at, const Values& d) -> Values {
      const Value a = at.inputs[0];
      const Value c = at.inputs[1];
      const auto of = [&](const Value& x) {
        return projector_tangent({at.inputs[0], x}, at.flags())[0];
      };
      if (!d[0]) return {of(d[1])};
      const auto bracket = [](const Value& x, const Value& y) { return x * y - y * x; };
      const Value& z = at.results[0];
      const Value p = pinv({a}, at.flags())[0] * a;
      const Value moved = gram_tangent(a, d[0]);
      const Value dp = of(moved);
      const Value within = z * dp + dp * z;
      return {of(d[1] + bracket(p, bracket(dp, c) + bracket(z, moved))) + within -
              2.0F * (p * within)};
    },
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {Value(), projector_tangent({step.inputs[0], g[0]}, step.flags())[0]};
    },
};

}  // namespace lanewise
