// The tangents of eigenvalues, and the rest of m over the gaps between them, for the rules alone.
// The two are one step so that its transpose sees all that decides a tie.
#include "ops/common/eigen.h"

namespace lanewise {
namespace {

/// dw is the real diagonal of m, but for tied values. Each of those has a derivative from one side
/// only, which is an eigenvalue of their block of m in any basis.
void run_split(const Call& call, const Job& job) {
  const auto& [m, w, slack, none] = job.inputs;
  const auto& [dw, c, third, fourth] = job.results;
  const Array weights = call.temporary(dw.dtype(), dw.shape());
  const Array offsets = call.temporary(dw.dtype(), dw.shape());
  const Array shifted = call.temporary(dw.dtype(), dw.shape());
  call.run(CopyTask{.to = c});
  if (slack && call.try_run(ClusterTask{m, w, slack, c, weights, offsets, job.flags.modes})) {
    call.run(EigvalshTask{c, shifted});
    call.run(MultiplyTask{shifted, weights, dw});
    call.run(CombineTask{.first = dw, .second = offsets, .to = dw});
  } else {
    const ConstView re = real_parts(m);
    const Strides along =
        re.strides().without_last(2).followed_by({re.row_stride() + re.col_stride(), 0});
    call.run(CopyTask{re.restrided(re.batch_shape().followed_by({re.rows(), 1}), along), dw});
  }
  run_gaps(call, {.x = m, .w = w, .to = c, .slack = slack}, job.flags);
}

}  // namespace

constinit const Operation ops::split_modes{
    .name = "split_modes",
    .inputs = {{"m", "nn"}, {"w", "n.", Type::real}, kSlack},
    .results = {{"diagonal", "n.", Type::real}, {"c", "nn"}},
    .is_internal = true,
    .run = run_split,
    .rule = [](const Point& at, const Values& d) -> Values {
      const Value dm = d[0] - times_gaps(at.results[1], d[1]);
      return dm ? split_modes({dm, at.inputs[1], at.inputs[2]}, at.flags()) : Values{};
    },
    .transpose = [](const Step& step, const Values& g) -> Values {
      const Values operands{g[1], step.inputs[1], g[0], step.inputs[2]};
      return {joined_modes(operands, step.inputs[0].dtype(), step.flags())};
    },
};

}  // namespace lanewise
