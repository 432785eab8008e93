// The reciprocals of the entries that the sign rule fixed, for the rules alone.
#include "ops/common/eigen.h"

namespace lanewise {

constinit const Operation ops::peaks{
    .name = "peaks",
    .inputs = {{"v", "mn"}},
    .results = {{"e", "mn"}},
    .is_internal = true,
    .run = [](const Call& call,
              const Job& job) { call.run(PeakTask{job.inputs[0], job.results[0]}); },
    .rule = [](const Point& at, const Values& d) -> Values {
      return {-multiply(multiply(d[0], at.results[0]), at.results[0])};
    },
};

}  // namespace lanewise
