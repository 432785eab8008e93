#include "backends/reference/reference.h"

namespace lanewise::reference {
namespace {

template <class T>
void copy(const CopyTask& task, Index position) {
  Dense<T> x = task.from ? Dense<T>(task.from, position) : Dense<T>(task.to.rows(), task.to.cols());
  x.for_each([&](Index i, Index j, T& value) {
    if (task.part == (i < j ? CopyTask::Part::lower : CopyTask::Part::upper) && i != j) value = 0;
    if (i == j && task.diagonal != CopyTask::Diagonal::keep) {
      value = task.diagonal == CopyTask::Diagonal::one ? 1 : 0;
    }
  });
  x.store(task.to, position);
}

}  // namespace

void add_copy(KernelTable& table) {
  add_kernel<CopyTask>(table, []<class T>(T, const CopyTask& task, Index position) {
    task.to.dtype() == DType::int32 ? copy<std::int32_t>(task, position) : copy<T>(task, position);
  });
}

}  // namespace lanewise::reference
