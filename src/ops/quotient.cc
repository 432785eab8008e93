// A QuotientTask, for the rules alone.
#include "ops/common/singular.h"

namespace lanewise {

constinit const Operation ops::quotient{
    .name = "quotient",
    .inputs = {{"x", "mn"},
               {"y", "mn", Type::real},
               {.name = "flushed", .core = "mn", .type = Type::real, .optional = true}},
    .results = {{"to", "mn"}},
    .is_internal = true,
    .run =
        [](const Call& call, const Job& job) {
          call.run(QuotientTask{job.inputs[0], job.inputs[1], job.results[0], job.inputs[2]});
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      const Value& to = at.results[0];
      return {divided(d[0] - multiply(as_type(d[1], to.dtype()), to), at.inputs[1], at.inputs[2])};
    },
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {divided(g[0], step.inputs[1], step.inputs[2])};
    },
};

}  // namespace lanewise
