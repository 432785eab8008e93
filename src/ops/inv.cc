#include "ops/common/system.h"

namespace lanewise {

constinit const Operation ops::inv{
    .name = "inv",
    .inputs = {{.name = "a", .core = "nn", .structure = as_assumed}},
    .results = {{"inverse", "nn"}},
    .flags = "assume",
    .failure = failure_as_assumed,
    .run =
        [](const Call& call, const Job& job) {
          call.run(SolveTask{.form = form_of(job.flags),
                             .a = job.inputs[0],
                             .x = job.results[0],
                             .status = job.status});
        },
    .rule = [](const Point& at, const Values& d) -> Values {
      const Value& y = at.results[0];
      return {-(y * d[0] * y)};
    },
    .backward =
        [](const Call& call, const Pullback& x, const Flags& flags) {
          return x.results[0] && call.try_run(InvVjpTask{x.results[0], x.cotangents[0],
                                                         x.gradients[0], !is_general(flags)});
        },
};

Shape inv_shape(const Shape& a) { return infer(ops::inv, {&a})[0]; }

void inv(const ConstView& a, const View& inverse, const InvOptions& options,
         const Context& context) {
  execute(ops::inv, {a}, {inverse}, options, context);
}

Array inv(const ConstView& a, const InvOptions& options, const Context& context) {
  return evaluate(ops::inv, {a}, options, context)[0];
}

void inv_vjp(const ConstView& a, const ConstView& inverse, const ConstView& g, const View& ga,
             const InvOptions& options, const Context& context) {
  pull_back(ops::inv, {{a}, {inverse}, {g}, {ga}}, options, context);
}

}  // namespace lanewise
