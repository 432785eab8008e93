// The matrix of cofactors, for the rules alone.
#include "ops/common/declare.h"

namespace lanewise {

constinit const Operation ops::cofactor{
    .name = "cofactor",
    .inputs = {{"a", "nn"}},
    .results = {{"c", "nn"}},
    .is_internal = true,
    .run =
        [](const Call& call, const Job& job) {
          const Array one = call.temporary(job.results[0].dtype(), {1, 1});
          fill_with_identity(call, one);
          call.run(CofactorTask{job.inputs[0], one, job.results[0]});
        },
    .rule = [](const Point& at, const Values& d) { return cofactor_along({at.inputs[0], d[0]}); },
};

}  // namespace lanewise
