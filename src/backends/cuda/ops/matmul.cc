#include "backends/cuda/backend.h"
#include "backends/cuda/vendor/vendor.h"

namespace lanewise::gpu {

void multiply(Queue& queue, const MatmulTask& task) {
  constexpr Index kLongestSum = 1024;  // beyond it, cuBLAS shares one sum among blocks
  const Tuning& tuning = queue.tuning();
  const Index depth = task.a.cols();
  std::array lengths{task.c.rows(), task.c.cols(), depth};
  std::ranges::sort(lengths);
  const auto [shortest, middle, longest] = lengths;
  // cuBLAS takes an alpha of zero as leave to skip the operands, NaN and all.
  if (depth == 0 || task.alpha == 0.0 || longest <= tuning.own_product ||
      (middle <= tuning.thin_product && depth <= kLongestSum)) {
    multiply_small(queue, task);
  } else {
    multiply_with_cublas(queue, task);
  }
}

void add_matmul(CudaBackend& table) { table.add<MatmulTask>(multiply); }

}  // namespace lanewise::gpu
