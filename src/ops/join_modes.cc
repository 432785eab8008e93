// The transpose of split_modes, for the rules alone.
#include "ops/common/eigen.h"

namespace lanewise {

constinit const Operation ops::join_modes{
    .name = "join_modes",
    .inputs = {{"c", "nn"},
               {"w", "n.", Type::real},
               {.name = "diagonal", .core = "n.", .type = Type::real, .optional = true},
               kSlack},
    .results = {{"m", "nn"}},
    .is_internal = true,
    .run =
        [](const Call& call, const Job& job) {
          const auto& [c, w, diagonal, slack] = job.inputs;
          run_gaps(call, {c, w, diagonal, job.results[0], slack}, job.flags);
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      const Value& m = at.results[0];
      const Values moved{d[0] - times_gaps(m, d[1]), at.inputs[1], d[2], at.inputs[3]};
      return {joined_modes(moved, m.dtype(), at.flags())};
    },
    .transpose = [](const Step& step, const Values& g) -> Values {
      const Values parts = split_modes({g[0], step.inputs[1], step.inputs[3]}, step.flags());
      return {parts[1], Value(), parts[0]};
    },
};

}  // namespace lanewise
