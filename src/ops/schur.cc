#include "lanewise/schur_tasks.h"
#include "ops/common/eigen.h"

namespace lanewise {

constinit const Operation ops::schur{
    .name = "schur",
    .inputs = {{"a", "nn"}},
    .results = {{"t", "nn", Type::as_output}, {"z", "nn", Type::as_output}},
    .flags = "output",
    .failure = always<not_diagonalised>,
    .run =
        [](const Call& call, const Job& job) {
          call.run(SchurTask{job.inputs[0], job.results[0], job.results[1], job.status});
        },
};

void schur(const ConstView& a, const View& t, const View& z, const SchurOptions& options,
           const Context& context) {
  execute(ops::schur, {a}, {t, z}, options, context);
}

SchurFactors<Array> schur(const ConstView& a, const SchurOptions& options, const Context& context) {
  const auto factors = evaluate(ops::schur, {a}, options, context);
  return {factors[0], factors[1]};
}

}  // namespace lanewise
