// The block tier of each family. It is built ahead for any size, since the blocked algorithms give
// it panels of every height.
#include "backends/cuda/families/families.cuh"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/on_chip.h"
#include "backends/cuda/tiers/block.cuh"

namespace lanewise::gpu {
namespace {

template <class F, class T>
struct InBlock : OnChip<F, BlockTier<T>> {
  static constexpr int kResidentBlocks = sizeof(T) < 16 ? 2 : 1;
};

}  // namespace

void start_block_tier(const Launch& launch, FamilyName family, const OnChipArguments& arguments) {
  with_scalar(arguments.a.dtype, [&]<class T>(T) {
    const auto start = [&]<class F>(F) { start_kernel(launch, InBlock<F, T>{{arguments}}); };
    switch (family) {
      case FamilyName::lu: return start(LuFamily{});
      case FamilyName::cholesky: return start(CholeskyFamily{});
      case FamilyName::triangular: return start(TriangularFamily{});
      case FamilyName::inverse: return start(InverseFamily{});
      default: return start(DeterminantFamily{});
    }
  });
}

}  // namespace lanewise::gpu
