// The inverse of a matrix that fits on chip, and the condition number that follows from it.
#include "backends/cuda/families/family.cuh"

namespace lanewise::gpu {
namespace {

struct InverseFamily : Family {
  static constexpr bool kReadsB = false, kInverts = true;

  template <class T, class Tier>
  __device__ __forceinline__ static void work(const Item<T, Tier>& item) {
    const bool wants_rcond = item.job.goal == Goal::rcond;
    const Real<T> norm = wants_rcond ? normalise(item.team, item.a) : 0;
    const bool zeroes_lost_pivot = item.job.system.zeroes_lost_pivot;
    Tier tier = item.hold();
    int info = 0;
    if constexpr (kInvertsInPlace<InverseFamily, Tier>) {
      info = tier.invert(zeroes_lost_pivot);
      tier.keep();
    } else {
      tier.factor_lu(true);
      info = tier.check({.form = Form::general, .zeroes_lost_pivot = zeroes_lost_pivot});
      tier.solve({Form::general}, item.x);
    }
    if (!wants_rcond) return item.conclude(info, info != 0);
    const Real<T> rcond = reciprocal_condition(norm, norm1(item.team, item.x), info != 0);
    if (item.speaks) write(item.job.result, offset_of(item.job.result, item.position), rcond);
  }
};

}  // namespace

std::span<const OnChipKernel> inverse_family(DType dtype) {
  return kernels_of<InverseFamily>(dtype);
}

}  // namespace lanewise::gpu
