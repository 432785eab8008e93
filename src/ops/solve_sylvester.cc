#include "ops/common/equations.h"

namespace lanewise {

constinit const Operation ops::solve_sylvester{
    .name = "solve_sylvester",
    .inputs = {{"a", "mm"}, {"b", "nn"}, {"q", "mn"}},
    .results = {{"x", "mn"}},
    .failure = always<not_unique>,
    .body = [](const Values& in, const Flags&) -> Values {
      return {schur_solve(TriangularTask::Goal::sylvester, in[0], in[1].adjoint(), in[2])};
    },
    .rule =
        [](const Point& at, const Values& d) {
          const Value x = at.results[0];
          return solve_sylvester({at.inputs[0], at.inputs[1], d[2] - d[0] * x - x * d[1]});
        },
    .transpose = [](const Step& step, const Values& g) -> Values {
      const Values& in = step.inputs;
      return {Value(), Value(), solve_sylvester({in[0].adjoint(), in[1].adjoint(), g[0]})[0]};
    },
};

LANEWISE_DEFINE_EQUATION(solve_sylvester)

}  // namespace lanewise
