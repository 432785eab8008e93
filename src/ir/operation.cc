#include "ir/operation.h"

#include "core/message.h"
#include "ir/signature.h"
#include "lanewise/error.h"

namespace lanewise {

DType Operand::dtype(DType of_call, const Flags& flags) const {
  if (type == Type::int32) return DType::int32;
  if (type == Type::complex || (type == Type::as_output && flags.output == SchurOutput::complex))
    return complex_type(of_call);
  if (saved) of_call = compute_type(of_call);
  return type == Type::real ? real_type(of_call) : of_call;
}

SmallVector<ValueType, 4> Operation::result_types(const Values& operands,
                                                  const Flags& settings) const {
  Each<Shape> shapes;
  Shapes given{};
  for (int i = 0; i < inputs.size(); ++i) {
    if (!operands[i]) continue;
    if (inputs[i].core[0] != '.') shapes[i].push_back(operands[i].rows());
    if (inputs[i].core[1] != '.') shapes[i].push_back(operands[i].cols());
    given[i] = &shapes[i];
  }
  const Signature signature(*this, given, settings);
  SmallVector<ValueType, 4> types;
  for (int i = 0; i < results.size() && !results[i].saved; ++i) {
    const Shape shape = signature.stack_shape(results[i]);
    types.push_back({results[i].dtype(operands[0].dtype(), settings), {shape[-2], shape[-1]}});
  }
  if (failure != nullptr) types.push_back({DType::int32});
  return types;
}

Values Operation::record(const Values& operands, Flags settings) const {
  Graph& graph = *operands[0].graph;
  if (!settings.precision) settings.precision = graph.precision;
  if (settings.precision) settings.precision = real_type(*settings.precision);
  if (settings.precision == real_type(operands[0].dtype())) settings.precision.reset();
  return graph.record({this, operands, settings}, result_types(operands, settings));
}

Values Operation::operator()(const Values& operands, const Flags& settings) const {
  Values found = record(operands, settings);
  if (failure != nullptr) found.set(found.size() - 1, {});
  return found;
}

const Operation& find_operation(std::string_view name) {
  for (const Operation* operation : operations()) {
    if (name.starts_with(operation->name[0]) && operation->name == name) return *operation;
  }
  throw ValueError(message("lanewise: there is no operation ", name));
}

std::span<const Operation* const> operations() {
#define LANEWISE_ADDRESS(name) &ops::name,
  static constexpr std::array kAll{LANEWISE_FOR_EACH_OPS_FILE(LANEWISE_ADDRESS)};
  return kAll;
}

}  // namespace lanewise
