#include "ops/common/equations.h"

namespace lanewise {

constinit const Operation ops::solve_continuous_lyapunov{
    .name = "solve_continuous_lyapunov",
    .inputs = {{"a", "nn"}, {"q", "nn"}},
    .results = {{"x", "nn"}},
    .failure = always<not_unique>,
    .body = [](const Values& in, const Flags&) -> Values {
      return {schur_solve(TriangularTask::Goal::sylvester, in[0], in[0], in[1])};
    },
    .rule =
        [](const Point& at, const Values& d) {
          const Value a = at.inputs[0], x = at.results[0];
          return solve_continuous_lyapunov({a, d[1] - d[0] * x - x * d[0].adjoint()});
        },
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {Value(), solve_continuous_lyapunov({step.inputs[0].adjoint(), g[0]})[0]};
    },
};

LANEWISE_DEFINE_EQUATION(solve_continuous_lyapunov)

}  // namespace lanewise
