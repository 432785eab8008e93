// The transpose of split_modes, for the rules alone.
#include "ops/common/eigen.h"

namespace lanewise {

constinit const Operation ops::join_modes{
    .name = "join_modes",
    .inputs = {{"c", "nn"},
               {"w", "n.", Type::real},
               {"slack", "n.", Type::real},
               {.name = "diagonal", .core = "n.", .type = Type::real, .optional = true}},
    .results = {{"m", "nn"}},
    .flags = kModeFlags,
    .run =
        [](const Call& call, const Job& job) {
          const auto& [c, w, slack, diagonal] = job.inputs;
          call.run(GapTask{c, w, diagonal, job.results[0], slack, modes_of(job.flags),
                           job.flags.rtol.value_or(0)});
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      const Value& m = at.results[0];
      const Values moved{d[0] - times_gaps(m, d[1]), at.inputs[1], at.inputs[2], d[3]};
      return {joined_modes(moved, m.dtype(), at.flags)};
    },
    .transpose = [](const Step& step, const Values& g) -> Values {
      const Values parts = split_modes({g[0], step.inputs[1], step.inputs[2]}, step.flags);
      return {muted(parts[1]), Value(), Value(), parts[0]};
    },
};

}  // namespace lanewise
