#include "ops/common/equations.h"

namespace lanewise {

constinit const Operation ops::solve_continuous_are{
    .name = "solve_continuous_are",
    .inputs = kRiccatiOperands,
    .results = {{"x", "nn"}},
    .failure = always<not_stabilisable>,
    .body = [](const Values& in, const Flags&) -> Values { return {riccati_solution(false, in)}; },
    .rule = [](const Point& at, const Values& d) -> Values {
      return {riccati_tangent(false, at, d)};
    },
};

LANEWISE_DEFINE_EQUATION(solve_continuous_are)

}  // namespace lanewise
