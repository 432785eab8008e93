#include "operations.h"

#include "core/memory.h"
#include "core/message.h"
#include "lanewise/error.h"
#include "program/execute.h"

namespace lanewise::bindings {
namespace {

constexpr std::string_view kVjp = "_vjp";

const Operation& find_operation(std::string_view name) {
  const std::size_t stem = name.size() - (name.ends_with(kVjp) ? kVjp.size() : 0);
  for (const Operation* operation : operations()) {
    if (!name.starts_with(operation->name[0]) || operation->name != name.substr(0, stem)) continue;
    if (stem == name.size() || operation->has_derivative()) return *operation;
  }
  throw ValueError(message("lanewise: there is no operation ", name));
}

template <class T>
Each<T> part(const std::array<T, kMaxOperands>& all, int start, int count) {
  Each<T> some;
  std::copy_n(all.begin() + start, count, some.begin());
  return some;
}

/// The places of the forward inputs whose gradients are wanted.
std::vector<int> needed(const Row& row, unsigned needs) {
  std::vector<int> places;
  for (int i = 0; i < row.operation.inputs.size(); ++i) {
    if ((needs >> i & 1U) != 0 && row.operation.inputs[i].is_floating()) places.push_back(i);
  }
  if (places.empty() || std::cmp_not_equal(places.size(), std::popcount(needs))) {
    throw ValueError(message(row.name, ": needs must pick floating-point inputs, got ", needs));
  }
  return places;
}

}  // namespace

Row::Row(std::string_view row_name)
    : name(row_name), is_vjp(name.ends_with(kVjp)), operation(find_operation(name)) {}

int Row::operand_count() const {
  const OperandList& results = operation.results;
  return operation.inputs.size() + (is_vjp ? results.size() + results.floating() : 0);
}

void Row::check_count(std::size_t count) const {
  const int wanted = operand_count();
  if (std::cmp_not_equal(count, wanted)) {
    throw TypeError(message(name, ": it takes ", wanted, " operands"));
  }
}

ResultSpecs Row::results(const Inputs& inputs, const CallFlags& flags, bool return_info) {
  ResultSpecs specs;
  if (is_vjp) {
    for (const int i : needed(*this, flags.needs)) {
      const char* input = operation.inputs[i].name;
      if (!inputs[i]) throw ValueError(message(name, ": there is no ", input, " to differentiate"));
      specs.push_back({inputs[i].shape(), inputs[i].dtype()});
    }
    return specs;
  }
  const Signature& sizes = signature.emplace<Signature>(operation, inputs, flags);
  check_flags(operation.name, flags, inputs[0].dtype());
  for (const Operand& result : operation.results) {
    if (result.saved && !flags.save) break;
    specs.push_back({sizes.shape(result), result.dtype(inputs[0].dtype())});
  }
  if (return_info) specs.push_back({sizes.batch(), DType::int32});
  return specs;
}

void Row::run(const Inputs& inputs, const Outputs& outputs, const View& info,
              const CallFlags& flags, const Context& context) {
  if (!is_vjp) {
    if (signature.index() == 0) signature.emplace<Signature>(operation, inputs, flags);
    execute(std::get<Signature>(signature), inputs, outputs, info, context, fresh);
    return;
  }
  const int count = operation.inputs.size();
  const OperandList& results = operation.results;
  Pullback arguments{part(inputs, 0, count), part(inputs, count, results.size()),
                     part(inputs, count + results.size(), results.floating())};
  for (int i = 0; i < count; ++i) {  // such an input is never read, but may have widened the batch
    if (operation.inputs[i].broadcasts) arguments.inputs[i] = arguments.cotangents[0];
  }
  const auto* output = outputs.begin();
  for (const int i : needed(*this, flags.needs)) arguments.gradients[i] = *output++;
  if (results.floating() > 1 || arguments.cotangents[0]) {
    pull_back(operation, arguments, static_cast<const Flags&>(flags), context);
    return;
  }
  for (const View& gradient : std::span(outputs.begin(), output)) {
    Call(operation.name, context, "gradient", gradient)
        .run(CopyTask{.to = at_least_matrix(gradient)});
  }
}

void prefer_huge_pages(const View& result) {
  if (result.device().kind != DeviceKind::cpu) return;
  const Index bytes = result.size() * size_of(result.dtype());
  lanewise::prefer_huge_pages(result.data(), static_cast<std::size_t>(bytes));
}

}  // namespace lanewise::bindings
