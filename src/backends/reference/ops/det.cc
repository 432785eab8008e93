#include "backends/reference/reference.h"
#include "backends/textbook/determinant.h"

namespace lanewise::reference {

void add_det(KernelTable& table) {
  add_kernel<DetTask>(table, [](auto, const DetTask& task, Index position) {
    report(task.status, position, textbook::compute(task, position));
  });
  add_kernel<CofactorTask>(table, [](auto, const CofactorTask& task, Index position) {
    textbook::compute(task, position);
  });
}

}  // namespace lanewise::reference
