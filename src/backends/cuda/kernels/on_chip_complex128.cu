#include "backends/cuda/kernels/on_chip_plan.cuh"

namespace lanewise::gpu {

template bool try_on_chip_as<Complex<double>>(const Queue&, const OnChipJob&);

}  // namespace lanewise::gpu
