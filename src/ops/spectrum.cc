// A SpectrumTask, for the Hermitian functions alone.
#include "ops/common/spectral.h"

namespace lanewise {

constinit const Operation ops::spectrum{
    .name = "spectrum",
    .inputs = {{"x", "nn"}, {"w", "n.", Type::real}, {.name = "y", .core = "nn", .optional = true}},
    .results = {{"to", "nn"}},
    .failure = always<outside_domain>,
    .is_internal = true,
    .run =
        [](const Call& call, const Job& job) {
          const auto& [x, w, y, none] = job.inputs;
          call.run(SpectrumTask{job.flags.function, job.flags.power, domain_tolerance(job.flags, w),
                                job.flags.order, x, w, y, job.results[0], job.status});
        },
    // Of order 1, which scales each entry by a real number.
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {spectrum({g[0], step.inputs[1]}, step.flags())[0]};
    },
};

}  // namespace lanewise
