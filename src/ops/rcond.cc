#include "ops/common/declare.h"

namespace lanewise {

constinit const Operation ops::rcond{
    .name = "rcond",
    .inputs = {{"a", "nn"}},
    .results = {{"reciprocal", "..", Type::real}},
    .run =
        [](const Call& call, const Job& job) {
          if (job.inputs[0].rows() == 0) {
            fill_with_identity(call, job.results[0]);  // as in LAPACK
          } else {
            call.run(RcondTask{job.inputs[0], job.results[0]});
          }
        },
};

Shape rcond_shape(const Shape& a) { return infer(ops::rcond, {&a})[0]; }

void rcond(const ConstView& a, const View& reciprocal, const Context& context) {
  execute(ops::rcond, {a}, {reciprocal}, {}, context);
}

Array rcond(const ConstView& a, const Context& context) {
  return evaluate(ops::rcond, {a}, {}, context)[0];
}

}  // namespace lanewise
