#include "ops/common/least_squares.h"

namespace lanewise {

constinit const Operation ops::matrix_rank{
    .name = "matrix_rank",
    .inputs = {kMaybeHermitian},
    .results = {kRank},
    .flags = "rtol hermitian",
    .derive = check_cut_off,
    .failure = always<not_diagonalised>,
    .run =
        [](const Call& call, const Job& job) {
          if (job.flags.hermitian) return replay_body(call, matrix_rank, job);
          run_least_squares(call, job, {.rank = job.results[0]});
        },
    .body = [](const Values& a,
               const Flags& flags) { return matrix_rank(mirror(a), {.rtol = flags.rtol}); },
};

void matrix_rank(const ConstView& a, const View& rank, const PinvOptions& options,
                 const Context& context) {
  execute(ops::matrix_rank, {a}, {rank}, options, context);
}

Array matrix_rank(const ConstView& a, const PinvOptions& options, const Context& context) {
  return evaluate(ops::matrix_rank, {a}, options, context)[0];
}

}  // namespace lanewise
