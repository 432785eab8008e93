#include "program/operation.h"

#include "program/signature.h"

namespace lanewise {

DType Operand::dtype(DType of_call) const {
  if (type == Type::int32) return DType::int32;
  if (saved) of_call = compute_type(of_call);
  return type == Type::real ? real_type(of_call) : of_call;
}

Values Operation::operator()(const Values& operands, const Flags& settings) const {
  Each<Shape> shapes;
  Shapes given{};
  for (int i = 0; i < inputs.size(); ++i) {
    if (!operands[i]) continue;
    if (inputs[i].core[0] != '.') shapes[i].push_back(operands[i].rows());
    if (inputs[i].core[1] != '.') shapes[i].push_back(operands[i].cols());
    given[i] = &shapes[i];
  }
  const Signature signature(*this, given, settings);
  Each<Node> nodes{};
  for (int i = 0; i < results.size() && !results[i].saved; ++i) {
    const Shape shape = signature.stack_shape(results[i]);
    nodes[i] = {results[i].dtype(operands[0].dtype()), shape[-2], shape[-1]};
  }
  return operands[0].program->record(*this, operands, settings, nodes);
}

std::span<const Operation* const> operations() {
#define LANEWISE_ADDRESS(name) &ops::name,
  static constexpr std::array kAll{LANEWISE_FOR_EACH_OPS_FILE(LANEWISE_ADDRESS)};
  return kAll;
}

}  // namespace lanewise
