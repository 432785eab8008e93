#include "backends/cuda/backend.h"

namespace lanewise::gpu {

void add_combine(CudaBackend& table) { table.add<CombineTask>(combine); }

}  // namespace lanewise::gpu
