#include "backends/table.h"

namespace lanewise {

void KernelTable::add(std::string_view task, AnyKernel kernel) {
  kernels_.emplace_back(task, std::move(kernel));
}

bool KernelTable::run_any(const AnyTask& task, const Context& context) const {
  for (const auto& [name, kernel] : kernels_) {
    if (name == task.name()) return kernel(task, context);
  }
  return false;
}

}  // namespace lanewise
