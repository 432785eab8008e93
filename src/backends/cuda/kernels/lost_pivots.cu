// Finds the lost pivots of factors in global memory, with a thread for each pivot.
#include "backends/cuda/device/lost_pivots.cuh"
#include "backends/cuda/kernels/each.cuh"
#include "backends/cuda/kernels/kernels.h"

namespace lanewise::gpu {
namespace {

template <class T>
struct MarkLostPivot {
  Operand matrix;
  bool is_lu;

  __device__ void operator()(Index at, Index k, Index /*column*/) const {
    const Stored<T> factors{matrix, at};
    factors.set(k, k, diagonal_unless_lost(factors, static_cast<int>(k), is_lu));
  }
};

}  // namespace

void mark_lost_pivots(const Queue& queue, const View& factors, Form form) {
  with_scalar(factors.dtype(), [&]<class T>(T) {
    for_each_entry<MarkLostPivot<T>>(queue, factors.batch_shape(), factors.rows(), 1, factors,
                                     form == Form::general);
  });
}

}  // namespace lanewise::gpu
