// Eigenvalues of a Hermitian matrix.
#include "backends/cpu/ops/eigh/eigh.h"
#include "backends/table.h"

namespace lanewise::cpu::LANEWISE_TARGET {

void add_eigvalsh(KernelTable& table) {
  table.add<EigvalshTask>([](const EigvalshTask& task, const Context& context) {
    run_eigh({.a = task.a, .w = task.w, .status = task.status}, context);
  });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
