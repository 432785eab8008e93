// The Hermitian part of v diag(f(w)) vᴴ, with an OverflowTask, for the Hermitian functions alone.
#include "ops/common/spectral.h"

namespace lanewise {

constinit const Operation ops::mend_overflow{
    .name = "mend_overflow",
    .inputs = {{"product", "nn"}, {"a", "nn"}, {"w", "n.", Type::real}, {"v", "nn"}},
    .results = {{"to", "nn"}},
    .is_internal = true,
    .run =
        [](const Call& call, const Job& job) {
          const auto& [product, a, w, v] = job.inputs;
          const View& to = job.results[0];
          const Array wide = is_half(to.dtype()) ? call.temporary(v.dtype(), to.shape()) : Array();
          const View sum = wide ? View(wide) : to;
          constexpr Weights kHalf{0.5F, 0.5F, 0.5F};
          call.run(CombineTask{product, kHalf, product.adjoint(), kHalf, {}, {}, sum});
          std::ignore =
              call.try_run(OverflowTask{job.flags.function, job.flags.power,
                                        domain_tolerance(job.flags, w), product, a, w, v, sum});
          if (wide) call.run(CopyTask{wide, to});
        },
};

}  // namespace lanewise
