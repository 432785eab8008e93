// op(p) a, for the rules alone.
#include "ops/common/lu.h"

namespace lanewise {

constinit const Operation ops::permute{
    .name = "permute",
    .inputs = {{"a", "mn"}, kPivots},
    .results = {{"permuted", "mn"}},
    .flags = "trans",
    .is_internal = true,
    .run =
        [](const Call& call, const Job& job) {
          const ConstView& a = job.inputs[0];
          const ConstView& pivots = job.inputs[1];
          if (pivots.rows() > a.rows())
            throw ValueError("permute: there are more pivots than rows");
          if (pivots.rows() == 0) {
            call.run(CopyTask{a, job.results[0]});
          } else {
            call.run(PermuteTask{pivots, a, job.results[0], job.flags.trans == Trans::none});
          }
        },
    .linear = 1,
    .transpose = [](const Step& step, const Values& g) -> Values {
      const Trans back = step.flags().trans == Trans::none ? Trans::transpose : Trans::none;
      return {permuted(g[0], step.inputs[1], back)};
    },
};

}  // namespace lanewise
