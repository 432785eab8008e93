// A MagnitudeTask, for the rules alone. It is constant between its jumps.
#include "lanewise/expm_tasks.h"
#include "ops/common/declare.h"

namespace lanewise {

constinit const Operation ops::magnitude{
    .name = "magnitude",
    .inputs = {{"x", "mn"}},
    .results = {{"size", ".."}},
    .is_internal = true,
    .run = [](const Call& call,
              const Job& job) { call.run(MagnitudeTask{job.inputs[0], job.results[0]}); },
    .rule = [](const Point&, const Values&) { return Values{}; },
};

}  // namespace lanewise
