#include "backends/any_element.h"
#include "backends/reference/reference.h"

namespace lanewise::reference {

void add_entrywise(KernelTable& table) {
  add_kernel<MultiplyTask>(table, []<class T>(T, const MultiplyTask& task, Index position) {
    Dense<T> x(task.x, position);
    const Dense<T> y(task.y, position);
    x.for_each([&](Index i, Index j, T& value) { value *= y(i, j); });
    x.store(task.to, position);
  });

  add_kernel<FirstFailureTask>(table, [](auto, const FirstFailureTask& task, Index position) {
    const std::int32_t earlier = Dense<std::int32_t>(task.info, position)(0, 0);
    const std::int32_t later = Dense<std::int32_t>(task.later, position)(0, 0);
    if (earlier == 0 && later != 0)
      one_by_one(offset_info(later, task.offset)).store(task.info, position);
    report({.flags = task.flags}, position, later);
  });
}

}  // namespace lanewise::reference
