#include "backends/cuda/backend.h"

#include "backends/cuda/ops/files.h"
#include "lanewise/cuda.h"
#include "lanewise/error.h"
#include "lanewise/hip.h"

namespace lanewise::gpu {

CudaBackend::CudaBackend(const Tuning& tuning) : KernelTable(tuning.name), tuning_(tuning) {
  CudaBackend& table = *this;
  LANEWISE_FOR_EACH_CUDA_FILE(LANEWISE_ADD_KERNELS)
}

void CudaBackend::download(const void* from, void* to, std::size_t bytes, Device device,
                           const Context& context) const {
  const Queue queue(device, context, tuning_);
  if (queue.is_capturing()) {
    throw BackendError(
        "lanewise: a call cannot check for failed matrices while a graph is being captured; "
        "ask for `info`, or set Context::silent");
  }
  queue.download(from, to, bytes);
}

std::unique_ptr<Backend> make_backend(const Tuning& tuning) {
  return std::make_unique<CudaBackend>(tuning);
}

}  // namespace lanewise::gpu

#ifdef LANEWISE_HIP
std::unique_ptr<lanewise::Backend> lanewise::make_hip_backend() { return gpu::make_backend({}); }
#else
std::unique_ptr<lanewise::Backend> lanewise::make_cuda_backend() { return gpu::make_backend({}); }
#endif
