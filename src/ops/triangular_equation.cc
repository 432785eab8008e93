// A TriangularTask of two matrices, for the bodies alone.
#include "ops/common/equations.h"

namespace lanewise {

constinit const Operation ops::triangular_equation{
    .name = "triangular_equation",
    .inputs = {{"t", "mm"}, {"s", "nn"}, {"c", "mn"}},
    .results = {{"x", "mn"}},
    .failure = always<not_unique>,
    .is_internal = true,
    .run =
        [](const Call& call, const Job& job) {
          const auto& [t, s, c, none] = job.inputs;
          call.run(TriangularTask{job.flags.goal, false, t, s, c, job.results[0], job.status});
        },
};

}  // namespace lanewise
