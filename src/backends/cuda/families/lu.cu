// The LU of a matrix that fits on chip, and the solve that starts with it.
#include "backends/cuda/families/family.cuh"

namespace lanewise::gpu {
namespace {

struct LuFamily : Family {
  static constexpr bool kWritesPivots = true;

  template <class T, class Tier>
  __device__ __forceinline__ static void work(const Item<T, Tier>& item) {
    const OnChipArguments& job = item.job;
    const System system{Form::general, job.system.transposed, false, job.system.zeroes_lost_pivot};
    Tier tier = item.hold();
    tier.factor_lu(job.pivot);
    const int info = job.is_step ? 0 : tier.check(system);
    if (job.has_x) {
      tier.solve(system, item.x);
    } else {
      tier.keep();
      tier.keep_pivots(job.first_row);
      // By the thread that read it.
      share(item.team, 0, system.zeroes_lost_pivot ? info : 0, [&](int k) {
        if (k + 1 == info) item.a(k, k) = T{};
      });
    }
    item.conclude(info, info != 0 && (job.has_x || !job.pivot));
  }
};

}  // namespace

std::span<const OnChipKernel> lu_family(DType dtype) { return kernels_of<LuFamily>(dtype); }

}  // namespace lanewise::gpu
