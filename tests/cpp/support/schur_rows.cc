#include "support/rows.h"
namespace lanewise::test {
std::vector<Operation> schur_rows() { return {}; }
}  // namespace lanewise::test
