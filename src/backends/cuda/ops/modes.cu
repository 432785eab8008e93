// The small tasks on eigenvectors, singular vectors and their derivatives.
#include "backends/cuda/backend.h"
#include "backends/cuda/device/columns.cuh"
#include "backends/cuda/kernels/derivative_steps.cuh"
#include "backends/cuda/kernels/each.cuh"
#include "lanewise/eigen_tasks.h"
#include "lanewise/orthogonal_tasks.h"

namespace lanewise::gpu {
namespace {

template <class T>
struct Sign {
  Operand from, to;
  Index rows;

  __device__ void operator()(Index at, Index /*top*/, Index j) const {
    fix_sign(
        rows, [&](Index i) { return Stored<T>{from, at}(i, j); },
        [&](Index i, T value) { Stored<T>{to, at}.set(i, j, value); });
  }
};

}  // namespace

void add_modes(CudaBackend& table) {
  table.add<SignTask>([](Queue& queue, const SignTask& task) {
    for_each_entry_of<Sign>(queue, task.to.sliced(-2, 0, 1), task.from, task.to, task.to.rows());
  });
  table.add<PeakTask>([](Queue& queue, const PeakTask& task) {
    for_each_entry_of<Peak>(queue, task.to.sliced(-2, 0, 1), task.from, task.to, task.to.rows());
  });
  table.add<CutTask>([](Queue& queue, const CutTask& task) {
    for_each_entry_of<Cut>(queue, task.to, task.x, task.s, task.to, task.rtol);
  });
}

}  // namespace lanewise::gpu
