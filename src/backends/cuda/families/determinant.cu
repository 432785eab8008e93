// The determinant of a matrix that fits on chip.
#include "backends/cuda/families/family.cuh"

namespace lanewise::gpu {
namespace {

struct DeterminantFamily : Family {
  static constexpr bool kWritesMatrix = false;

  template <class T, class Tier>
  __device__ __forceinline__ static void work(const Item<T, Tier>& item) {
    const OnChipArguments& job = item.job;
    const bool is_general = job.system.form == Form::general;
    // The shifts are not needed again, so the pivots take their place.
    const int shift = is_general ? equilibrate(item.team, item.a, item.integers) : 0;
    Tier tier = item.hold();
    int info = 0;
    if (is_general) {
      tier.factor_lu(true);
      tier.keep_pivots(0);
    } else {
      tier.factor_cholesky();
      info = tier.check({Form::positive_definite});
    }
    tier.keep();
    Scaled<T> product =
        product_of_pivots(item.team, item.a, is_general ? item.integers : Matrix<int>{});
    product.exponent += shift;
    if (!item.speaks) return;
    write_determinant(product, info != 0, job.result, job.log_abs, item.position);
    report(job.status, item.position, info, info != 0);
  }
};

}  // namespace

std::span<const OnChipKernel> determinant_family(DType dtype) {
  return kernels_of<DeterminantFamily>(dtype);
}

}  // namespace lanewise::gpu
