// Solves with triangles that fit on chip: one alone, or the two of a factorisation.
#include "backends/cuda/families/family.cuh"

namespace lanewise::gpu {
namespace {

struct TriangularFamily : Family {
  static constexpr bool kReadsPivots = true, kFactors = false;

  template <class T, class Tier>
  __device__ __forceinline__ static void work(const Item<T, Tier>& item) {
    const System system = item.job.system;
    Tier tier = item.hold();
    if (system.form == Form::lu) tier.take_pivots();
    const int info = item.job.is_step ? 0 : tier.check(system);
    tier.solve(system, item.x);
    item.conclude(info, info != 0);
  }
};

}  // namespace

std::span<const OnChipKernel> triangular_family(DType dtype) {
  return kernels_of<TriangularFamily>(dtype);
}

}  // namespace lanewise::gpu
