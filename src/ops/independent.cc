// The r of a QR with its q, or a packed LU, for the rules alone. A pivot that is rounding becomes
// zero, so that dividing by it fails.
#include "backends/dependence.h"
#include "lanewise/rounding_tasks.h"
#include "ops/common/declare.h"

namespace lanewise {

constinit const Operation ops::independent{
    .name = "independent",
    .inputs = {{"factor", "mn"}, {.name = "q", .core = "lm", .optional = true}},
    .results = {{"flushed", "mn"}},
    .is_internal = true,
    .run =
        [](const Call& call, const Job& job) {
          const ConstView& q = job.inputs[1];
          const View& to = job.results[0];
          call.run(CopyTask{job.inputs[0], to});
          const Index pivots = tested_pivots(to.rows(), to.cols(), static_cast<bool>(q));
          if (pivots <= 0) return;
          const Array work = call.temporary(to.dtype(), to.batch_shape().followed_by({pivots, 1}));
          std::ignore = call.try_run(DependenceTask{to, q, work});
        },
    .rule = [](const Point&, const Values& d) -> Values { return {d[0]}; },
};

}  // namespace lanewise
