// The transpose of split_modes, for the rules alone.
#include "ops/common/eigen.h"

namespace lanewise {

constinit const Operation ops::join_modes{
    .name = "join_modes",
    .inputs = {{"c", "nn"},
               {"w", "n.", Type::real},
               {.name = "diagonal", .core = "n.", .type = Type::real, .optional = true}},
    .results = {{"m", "nn"}},
    .run =
        [](const Call& call, const Job& job) {
          call.run(GapTask{job.inputs[0], job.inputs[1], job.inputs[2], job.results[0]});
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      const Value& m = at.results[0];
      return {joined_modes(d[0] - times_gaps(m, d[1]), at.inputs[1], d[2], m.dtype())};
    },
    .transpose = [](const Step& step, const Values& g) -> Values {
      const Values parts = split_modes({g[0], step.inputs[1]});
      return {muted(parts[1]), Value(), parts[0]};
    },
};

}  // namespace lanewise
