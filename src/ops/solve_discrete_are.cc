#include "ops/common/equations.h"

namespace lanewise {

constinit const Operation ops::solve_discrete_are{
    .name = "solve_discrete_are",
    .inputs = kRiccatiOperands,
    .results = {{"x", "nn"}},
    .failure = always<not_stabilisable>,
    .body = [](const Values& in, const Flags&) -> Values { return {riccati_solution(true, in)}; },
    .rule = [](const Point& at, const Values& d) -> Values {
      return {riccati_tangent(true, at, d)};
    },
};

LANEWISE_DEFINE_EQUATION(solve_discrete_are)

}  // namespace lanewise
