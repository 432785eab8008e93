#include "backends/divided_differences.h"
#include "backends/reference/reference.h"

namespace lanewise::reference {

void add_spectrum(KernelTable& table) {
  add_kernel<SpectrumTask>(table, []<class T>(T, const SpectrumTask& task, Index position) {
    const Dense<T> x(task.x, position);
    const Dense<T> y(task.y ? task.y : task.x, position);
    Dense<T> to = x;
    const std::int32_t info = Spectrum<T>(task).apply(x, Dense<RealOf<T>>(task.w, position), y, to);
    finish(std::move(to), task.to, position, task.status, info);
  });
}

}  // namespace lanewise::reference
