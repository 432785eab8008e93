// The Cholesky factor of a matrix that fits on chip, and the solve that starts with it.
#include "backends/cuda/families/family.cuh"

namespace lanewise::gpu {
namespace {

struct CholeskyFamily : Family {
  template <class T, class Tier>
  __device__ __forceinline__ static void work(const Item<T, Tier>& item) {
    const System system{.form = Form::positive_definite,
                        .zeroes_lost_pivot = item.job.system.zeroes_lost_pivot};
    Tier tier = item.hold();
    tier.factor_cholesky();
    const int info = item.job.is_step ? 0 : tier.check(system);
    if (item.job.has_x) {
      tier.solve(system, item.x);
    } else {
      tier.keep_lower();
    }
    item.conclude(info, info != 0);
  }
};

}  // namespace

std::span<const OnChipKernel> cholesky_family(DType dtype) {
  return kernels_of<CholeskyFamily>(dtype);
}

}  // namespace lanewise::gpu
