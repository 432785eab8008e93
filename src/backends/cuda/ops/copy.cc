#include "backends/cuda/backend.h"

namespace lanewise::gpu {

void add_copy(CudaBackend& table) { table.add<CopyTask>(copy); }

}  // namespace lanewise::gpu
