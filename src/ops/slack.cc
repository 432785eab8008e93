// A SlackTask, for the rules alone. `flushed` moves as w does, and `slack` is a constant.
#include "ops/common/eigen.h"

namespace lanewise {

constinit const Operation ops::slack{
    .name = "slack",
    .inputs = {{"v", "nk"}, {"w", "k.", Type::real}, {.name = "u", .core = "mk", .optional = true}},
    .results = {{"flushed", "k.", Type::real}, {"slack", "k.", Type::real}},
    .is_internal = true,
    .run =
        [](const Call& call, const Job& job) {
          const auto& [v, w, u, none] = job.inputs;
          const auto& [flushed, room, third, fourth] = job.results;
          if (call.try_run(
                  SlackTask{w, v, u, flushed, room, job.flags.modes, job.flags.needs_sums}))
            return;
          call.run(CopyTask{w, flushed});
          call.run(CopyTask{.to = room});
        },
    .rule = [](const Point&, const Values& d) -> Values { return {d[1]}; },
};

}  // namespace lanewise
