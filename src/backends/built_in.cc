// The back ends that every process has: the instruction sets of this machine, then the reference.
#include "backends/cpu/machine.h"
#include "backends/cpu/ops/files.h"
#include "backends/cpu/targets.h"
#include "backends/reference/ops/files.h"
#include "backends/table.h"
#include "core/registry.h"

namespace lanewise {

#define LANEWISE_DEFINE(target)                                                             \
  namespace cpu::target {                                                                   \
  void add_kernels(KernelTable& table) { LANEWISE_FOR_EACH_CPU_FILE(LANEWISE_ADD_KERNELS) } \
  }
LANEWISE_FOR_EACH_TARGET(LANEWISE_DEFINE)

namespace reference {
void add_kernels(KernelTable& table) { LANEWISE_FOR_EACH_REFERENCE_FILE(LANEWISE_ADD_KERNELS) }
}  // namespace reference

std::vector<std::unique_ptr<Backend>> built_in_backends() {
  std::vector<std::unique_ptr<Backend>> all;
  const auto add = [&](const char* name, void (*add_kernels)(KernelTable&)) {
    if (!cpu::machine_runs(name)) return;  // even a target's `add_<op>` may use its instructions
    auto table = std::make_unique<KernelTable>(name);
    add_kernels(*table);
    all.push_back(std::move(table));
  };
#define LANEWISE_ADD(target) add(#target, cpu::target::add_kernels);
  LANEWISE_FOR_EACH_TARGET(LANEWISE_ADD)
  add("reference", reference::add_kernels);
  return all;
}

}  // namespace lanewise
