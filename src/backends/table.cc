#include "backends/table.h"

namespace lanewise {

void KernelTable::add(std::string_view task, AnyKernel kernel, Copier copy) {
  rows_.push_back({task, std::move(kernel), copy});
}

const KernelTable::Row* KernelTable::row_for(const AnyTask& task) const {
  const auto found = std::ranges::find(rows_, task.name(), &Row::task);
  return found != rows_.end() ? &*found : nullptr;
}

bool KernelTable::run_any(const AnyTask& task, const Context& context) const {
  const Row* const row = row_for(task);
  return row != nullptr && row->kernel(task, context);
}

void KernelTable::add_tiles(const TileKernels& of_float32, const TileKernels& of_float64) {
  tiles_ = {of_float32, of_float64};
}

const TileKernels* KernelTable::tile_kernels(DType real) const {
  const TileKernels& kernels = tiles_.at(real == DType::float64 ? 1 : 0);
  return kernels.vector_bytes > 0 ? &kernels : nullptr;
}

std::function<void()> KernelTable::bound(const AnyTask& task) const {
  const Row* const row = row_for(task);
  if (row == nullptr) return {};
  return [row, copy = row->copy(task), alone = Context{.backend = this, .threads = 1}] {
    row->kernel(copy.task, alone);
  };
}

}  // namespace lanewise
