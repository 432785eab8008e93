// The real diagonal of m, and the rest over the gaps between eigenvalues, for the rules alone.
// The two are one step so that its transpose sees all that decides a tie.
#include "ops/common/eigen.h"

namespace lanewise {

constinit const Operation ops::split_modes{
    .name = "split_modes",
    .inputs = {{"m", "nn"}, {"w", "n.", Type::real}},
    .results = {{"diagonal", "n.", Type::real}, {"c", "nn"}},
    .run =
        [](const Call& call, const Job& job) {
          const ConstView m = real_parts(job.inputs[0]);
          const Strides along =
              m.strides().without_last(2).followed_by({m.row_stride() + m.col_stride(), 0});
          call.run(CopyTask{m.restrided(m.batch_shape().followed_by({m.rows(), 1}), along),
                            job.results[0]});
          call.run(GapTask{.x = job.inputs[0], .w = job.inputs[1], .to = job.results[1]});
        },
    .rule =
        [](const Point& at, const Values& d) {
          return split_modes({d[0] - times_gaps(at.results[1], d[1]), at.inputs[1]});
        },
    .transpose = [](const Step& step, const Values& g) -> Values {
      return {muted(joined_modes(g[1], step.inputs[1], g[0], step.inputs[0].dtype()))};
    },
};

}  // namespace lanewise
