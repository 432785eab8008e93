#include "backends/cuda/kernels/on_chip_plan.cuh"

namespace lanewise::gpu {

bool try_on_chip_float64(const Queue& queue, const OnChipJob& job) {
  return try_on_chip_as<double>(queue, job);
}

}  // namespace lanewise::gpu
