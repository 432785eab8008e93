// The small tasks that derivatives and composed operations are made of.
#include "backends/any_element.h"
#include "backends/cuda/backend.h"
#include "backends/cuda/kernels/derivative_steps.cuh"
#include "backends/cuda/kernels/each.cuh"
#include "lanewise/expm_tasks.h"

namespace lanewise::gpu {
namespace {

template <class T>
struct Multiply {
  Operand x, y, to;

  __device__ void operator()(Index at, Index i, Index j) const {
    Stored<T>{to, at}.set(i, j, Stored<T>{x, at}(i, j) * Stored<T>{y, at}(i, j));
  }
};

struct FirstFailure {
  Operand info, later;
  int offset;
  int* flags;

  __device__ void operator()(Index at, Index /*i*/, Index /*j*/) const {
    const Stored<int> earlier{info, at};
    const int found = Stored<int>{later, at}();
    if (earlier() == 0 && found != 0) earlier.set(0, 0, offset_info(found, offset));
    if (found != 0 && flags != nullptr)
      atomicOr(flags, found < 0 ? int{Status::kBadPivots} : int{Status::kFailed});
  }
};

struct Address {
  Operand stack, table;
  int element_size;

  __device__ void operator()(Index at, Index /*i*/, Index /*j*/) const {
    static_cast<const void**>(table.data)[offset_of(table, at)] =
        static_cast<const unsigned char*>(stack.data) + offset_of(stack, at) * element_size;
  }
};

}  // namespace

Temporary addresses_of(const Queue& queue, const ConstView& stack, const Shape& batch) {
  static_assert(sizeof(void*) == sizeof(double));
  Temporary table = queue.temporary(DType::float64, batch.followed_by({1, 1}));
  for_each_entry<Address>(queue, batch, 1, 1, stack, table,
                          static_cast<int>(size_of(stack.dtype())));
  return table;
}

void add_entrywise(CudaBackend& table) {
  table.add<MultiplyTask>([](Queue& queue, const MultiplyTask& task) {
    for_each_entry_of<Multiply>(queue, task.to, task.x, task.y, task.to);
  });
  table.add<FirstFailureTask>([](Queue& queue, const FirstFailureTask& task) {
    for_each_entry<FirstFailure>(queue, task.info.batch_shape(), 1, 1, task.info, task.later,
                                 task.offset, task.flags);
  });
  table.add<MagnitudeTask>([](Queue& queue, const MagnitudeTask& task) {
    const Temporary columns = queue.temporary(
        compute_type(task.x.dtype()), task.to.batch_shape().followed_by({1, task.x.cols()}));
    for_each_entry_of<ColumnMagnitude>(queue, columns, task.x, columns, task.x.rows(), false);
    for_each_entry_of<ColumnMagnitude>(queue, task.to, columns.transposed(), task.to, task.x.cols(),
                                       true);
  });
}

}  // namespace lanewise::gpu
