#include "backends/cuda/backend.h"

namespace lanewise::gpu {

void add_permute(CudaBackend& table) { table.add<PermuteTask>(permute); }

}  // namespace lanewise::gpu
