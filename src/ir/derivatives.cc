#include "ir/derivatives.h"

namespace lanewise {
namespace {

bool is_valid_derivative(const Step& step) {
  if (step.regions.size() != 1) return false;
  const Graph& function = *step.regions[0];
  const int moving = step.get<Moving>().count;
  const int arguments = function.arguments.size();
  const bool is_jvp = step.operation == &primitives::jvp;
  const int inputs = arguments + (is_jvp ? moving : 0);
  const auto is_empty = [](const Value& x) { return !x; };
  if (moving > arguments || !has_inputs(step, inputs, inputs) ||
      std::ranges::any_of(function.outputs, is_empty) ||
      Index{moving} * function.outputs.size() > Graph::kMaxSteps) {
    return false;
  }
  for (int i = 0; i < inputs; ++i) {
    const Value x = function.arguments[i % arguments];
    if (step.inputs[i].type() != x.type() || (i < moving && !is_floating(x.dtype()))) return false;
  }
  return (is_jvp || passes_of(step).exists) && expanded_size(step) <= Graph::kMaxSteps &&
         std::ranges::equal(derivative_result_types(step), step.results, {}, {}, &Value::type);
}

}  // namespace

constinit const Operation primitives::jvp{
    .name = "jvp", .attribute = attribute_index<Moving>(), .is_valid = is_valid_derivative};
constinit const Operation primitives::jacobian{
    .name = "jacobian", .attribute = attribute_index<Moving>(), .is_valid = is_valid_derivative};

std::vector<ValueType> derivative_result_types(const Step& step) {
  const Graph& function = *step.regions[0];
  std::vector<ValueType> types;
  for (const Value& y : function.outputs) types.push_back(y.type());
  for (const Value& y : function.outputs) {
    if (!is_floating(y.dtype())) continue;
    if (step.operation == &primitives::jvp) {
      types.push_back(y.type());
      continue;
    }
    for (const Value& x : std::span(function.arguments).first(step.get<Moving>().count))
      types.push_back({is_complex(y.dtype()) ? y.dtype() : x.dtype(), {y.size(), x.size()}});
  }
  return types;
}

JacobianPasses passes_of(const Step& jacobian) {
  const auto measure = [](std::span<const Value> values) {
    Index size = 0;
    for (const Value& x : values) size += is_floating(x.dtype()) ? x.size() : 0;
    return std::pair(size, std::ranges::any_of(values, is_complex, &Value::dtype));
  };
  const Graph& function = *jacobian.regions[0];
  const auto [rows, has_complex_rows] = measure(function.outputs);
  const auto [cols, has_complex_cols] =
      measure(std::span(function.arguments).first(jacobian.get<Moving>().count));
  // A real seed finds both parts of what is complex on the other side.
  const bool reverse = has_complex_cols || (!has_complex_rows && rows < cols);
  return {reverse ? rows : cols, reverse, !has_complex_rows || !has_complex_cols};
}

Index expanded_size(const Step& step) {
  constexpr Index kTooMany = Graph::kMaxSteps + 1;
  Index size = 1;
  for (const Region& region : step.regions) {
    for (const Step& inner : region->steps) size += expanded_size(inner);
  }
  const Index passes = step.operation == &primitives::jacobian ? passes_of(step).count : 1;
  return std::min(std::min(size, kTooMany) * std::clamp<Index>(passes, 1, kTooMany), kTooMany);
}

}  // namespace lanewise
