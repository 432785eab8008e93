// A CutTask, for projector_tangent alone.
#include "ops/common/least_squares.h"

namespace lanewise {

constinit const Operation ops::across_cut{
    .name = "across_cut",
    .inputs = {{"x", "kk"}, kSingularValues},
    .results = {{"to", "kk"}},
    .is_internal = true,
    .run =
        [](const Call& call, const Job& job) {
          call.run(
              CutTask{job.inputs[0], job.inputs[1], job.results[0], job.flags.rtol.value_or(0)});
        },
};

}  // namespace lanewise
