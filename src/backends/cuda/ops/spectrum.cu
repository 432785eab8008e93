// A function of eigenvalues and its divided differences, in double precision.
#include "backends/cuda/backend.h"
#include "backends/cuda/kernels/each.cuh"
#include "backends/cuda/kernels/spectrum.cuh"

namespace lanewise::gpu {

void add_spectrum(CudaBackend& table) {
  table.add<SpectrumTask>([](Queue& queue, const SpectrumTask& task) {
    const ScalarFunction f(task);
    const Shape batch = task.to.batch_shape();
    const Index n = task.w.rows();
    const Temporary values = queue.temporary(DType::float64, batch.followed_by({n, 2}));
    for_each_entry_of<Tabulate>(queue, task.to.sliced(-1, 0, 1), f, task.w, values, n);
    for_each_entry<Admit>(queue, batch, 1, 1, values, task.status, n);
    for_each_entry_of<Apply>(queue, task.to, f, task.x, task.y, values, task.to, n, task.order);
  });
}

}  // namespace lanewise::gpu
