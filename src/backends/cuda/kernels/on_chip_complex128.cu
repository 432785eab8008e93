#include "backends/cuda/kernels/on_chip_plan.cuh"

namespace lanewise::gpu {

bool try_on_chip_complex128(const Queue& queue, const OnChipJob& job) {
  return try_on_chip_as<Complex<double>>(queue, job);
}

}  // namespace lanewise::gpu
