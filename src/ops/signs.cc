// Eigenvectors under the sign rule, for the generalised problem alone.
#include "ops/common/eigen.h"

namespace lanewise {

constinit const Operation ops::signs{
    .name = "signs",
    .inputs = {{"v", "nn"}},
    .results = {{"turned", "nn"}},
    .is_internal = true,
    .run = [](const Call& call,
              const Job& job) { call.run(SignTask{job.inputs[0], job.results[0]}); },
};

}  // namespace lanewise
