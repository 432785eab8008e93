// A TriangularTask of one matrix, for the bodies alone.
#include "ops/common/equations.h"

namespace lanewise {

constinit const Operation ops::triangular_function{
    .name = "triangular_function",
    .inputs = {{"t", "nn"}},
    .results = {{"x", "nn"}},
    .flags = "output",
    .failure = always<not_unique>,
    .is_internal = true,
    .run =
        [](const Call& call, const Job& job) {
          call.run(TriangularTask{.goal = job.flags.goal,
                                  .must_be_real = job.flags.output == SchurOutput::real,
                                  .t = job.inputs[0],
                                  .x = job.results[0],
                                  .status = job.status});
        },
};

}  // namespace lanewise
