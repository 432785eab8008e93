// The small tasks on eigenvectors, singular vectors and their derivatives.
#include "backends/cuda/backend.h"
#include "backends/cuda/device/columns.cuh"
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

template <class T>
struct Peak {
  Operand from, to;
  Index rows;

  __device__ void operator()(Index at, Index /*top*/, Index j) const {
    const Stored<T> v{from, at};
    Index peak = 0;
    Real<T> height = real_part(v(0, j));
    for (Index i = 1; i < rows; ++i) {
      if (!(real_part(v(i, j)) > height)) continue;
      height = real_part(v(i, j));
      peak = i;
    }
    const T reciprocal = from_parts<T>(1 / height);
    for (Index i = 0; i < rows; ++i) Stored<T>{to, at}.set(i, j, i == peak ? reciprocal : T{});
  }
};

template <class T>
struct Cut {
  Operand x, s, to;
  double rtol;

  __device__ void operator()(Index at, Index i, Index j) const {
    const Stored<Real<T>> values{s, at};
    const double cut = rtol * values(0);
    T value{};
    if ((values(i) > cut) != (values(j) > cut)) {
      value = divide_parts(Stored<T>{x, at}(i, j), values(i) + values(j));
      value = divide_parts(value, std::abs(values(i) - values(j)));
    }
    Stored<T>{to, at}.set(i, j, value);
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
