#include "backends/reference/reference.h"

namespace lanewise::reference {

void add_combine(KernelTable& table) {
  add_kernel<CombineTask>(table, []<class T>(T, const CombineTask& task, Index position) {
    Dense<T> sum(task.to.rows(), task.to.cols());
    bool open = !task.gate;
    if (task.gate) {
      Dense<T>(task.gate, position).for_each([&](Index, Index, T value) { open |= value != T{0}; });
    }
    const auto weight = [](const CombineTask::Weights& weights, Index i, Index j) -> RealOf<T> {
      return i > j ? weights.below : i == j ? weights.diagonal : weights.above;
    };
    if (open) {
      const Dense<T> first(task.first, position);
      const Dense<T> second(task.second ? task.second : task.first, position);
      const T factor = task.scale ? Dense<T>(task.scale, position)(0, 0) : T{1};
      sum.for_each([&](Index i, Index j, T& value) {
        const auto u = weight(task.first_weights, i, j);
        const auto v = task.second ? weight(task.second_weights, i, j) : 0;
        if (u != 0) value += u * first(i, j);
        if (v != 0) value += v * second(i, j);
        if (task.scale && (u != 0 || v != 0)) value *= factor;
      });
    }
    sum.store(task.to, position);
  });
}

}  // namespace lanewise::reference
