#include "lower/small_steps.h"

#include "lower/small_matrix.h"

namespace lanewise {

std::optional<std::vector<Words>> inline_step(ssa::Builder& builder, const Step& step,
                                              std::span<const Words> inputs) {
  const OperandList& declared = step.operation->inputs;
  if (declared.size() == 0) return {};
  for (int i = 0; i < declared.size(); ++i) {
    const Value x = step.inputs[i];
    if (static_cast<bool>(x) == declared[i].optional) return {};
    if (x && (x.size() == 0 || std::max(x.rows(), x.cols()) > kLargestInlinedSide)) return {};
  }
  const recorded::Recording recording(builder);
  for (const auto family :
       {recorded::inline_elimination, recorded::inline_orthogonal, recorded::inline_svd}) {
    if (recorded::Results results = family({step, inputs})) return results;
  }
  return {};
}

}  // namespace lanewise
