// The reference back end: plain loops on one thread. The oracle for every other.
#pragma once

#include "backends/table.h"
#include "backends/textbook/algorithms.h"
#include "lanewise/error.h"

namespace lanewise::reference {

using namespace textbook;     // NOLINT(*-using-namespace): its kernels are those algorithms
using textbook::exponent_of;  // of a number, beside the overload for columns

/// Adds a kernel that calls `compute(T{}, task, position)` on each matrix. T is the compute type of
/// `task.a` or, if the task has none, of its result.
template <class Task, class Compute>
void add_kernel(KernelTable& table, Compute compute) {
  table.add<Task>([compute](const Task& task, const Context& context) {
    const View result = operands_of(task).result();
    DType dtype = result.dtype();
    if constexpr (requires { task.a; }) dtype = task.a.dtype();
    const Index count = element_count(result.batch_shape());
    parallel_for({1, &context.interrupted}, count, [&](Index position) {
      with_compute_type(dtype, [&](auto zero) { compute(zero, task, position); });
    });
  });
}

inline void report(const Status& status, Index position, std::int32_t info, bool may_fail = true) {
  if (status.info) write_element(status.info, matrix_offset(status.info, position), info);
  if (info == 0 || !may_fail || status.flags == nullptr) return;
  *status.flags |= info < 0 ? Status::kBadPivots : Status::kFailed;
}

/// Records `info`, and stores the result: NaN if `info` is a failure.
template <class T>
void finish(Dense<T> result, const View& out, Index position, const Status& status,
            std::int32_t info, bool zero_pivot_fails = true) {
  report(status, position, info, zero_pivot_fails);
  if (info != 0 && zero_pivot_fails) result.fill(not_a_number<T>());
  result.store(out, position);
}

template <class T>
Dense<T> one_by_one(T value) {
  Dense<T> result(1, 1);
  result(0, 0) = value;
  return result;
}

}  // namespace lanewise::reference
