#include "backends/entry_functions.h"
#include "backends/reference/reference.h"

namespace lanewise::reference {
namespace {

template <class R>
void map_matrix(const MapTask& task, Index position) {
  if (task.x.dtype() == DType::int32) {
    return Dense<R>(Dense<std::int32_t>(task.x, position)).store(task.to, position);
  }
  Dense<R> x(task.x, position);
  if (task.to.dtype() == DType::int32) {
    Dense<std::int32_t> to(x.rows(), x.cols());
    to.for_each([&](Index i, Index j, std::int32_t& value) { value = as_int32(x(i, j)); });
    return to.store(task.to, position);
  }
  const Dense<R> y(task.y ? task.y : task.x, position);
  const Dense<R> z(task.z ? task.z : task.x, position);
  x.for_each([&](Index i, Index j, R& value) {
    value = entry_value(task.function, value, y(i, j), z(i, j));
  });
  x.store(task.to, position);
}

}  // namespace

void add_map(KernelTable& table) {
  add_kernel<MapTask>(table, [](auto, const MapTask& task, Index position) {
    const bool is_double = task.x.dtype() == DType::float64 || task.to.dtype() == DType::float64;
    is_double ? map_matrix<double>(task, position) : map_matrix<float>(task, position);
  });

  add_kernel<LiteralTask>(table, []<class T>(T, const LiteralTask& task, Index position) {
    Dense<T> to(task.to.rows(), task.to.cols());
    to.for_each([&](Index i, Index j, T& value) {
      value = static_cast<RealOf<T>>(task.values[i * to.cols() + j]);
    });
    to.store(task.to, position);
  });
}

}  // namespace lanewise::reference
