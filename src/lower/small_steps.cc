#include "lower/small_steps.h"

namespace lanewise {

std::optional<std::vector<Words>> inline_step(ssa::Builder&, const Step&, std::span<const Words>) {
  return {};
}

}  // namespace lanewise
