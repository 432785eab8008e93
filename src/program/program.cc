#include "program/program.h"

#include "core/message.h"
#include "lanewise/error.h"
#include "program/single_call.h"

namespace lanewise {
namespace {

/// A product passes NaN on, masked or not. And a gradient for some results, even of zero, shows
/// that the item was not masked.
bool masks_items(const Signature& signature, const std::vector<bool>& seeded) {
  const Operation& operation = signature.operation();
  for (int i = 0; i < operation.results.size(); ++i) {
    const auto unmasks = operation.results[i].unmasks;
    if (seeded[i] && unmasks != nullptr && unmasks(signature.flags())) return false;
  }
  return !operation.is_product;
}

}  // namespace

std::string Program::name() const {
  std::string name = operation_ != nullptr ? operation_->name : function_->name;
  for (const Level& level : levels_) name += level.mode == Mode::jvp ? "_jvp" : "_vjp";
  return name;
}

int Program::argument_count() const {
  return operation_ != nullptr ? operation_->inputs.size()
                               : static_cast<int>(function_->ports.arguments.size());
}

int Program::operand_count() const {
  return levels_.empty() ? argument_count() : static_cast<int>(operands_.size());
}

int Program::result_count() const {
  if (!levels_.empty()) {
    return levels_.back().mode == Mode::jvp ? levels_.back().results : levels_.back().operands;
  }
  return operation_ != nullptr ? operation_->results.size()
                               : static_cast<int>(function_->ports.results.size());
}

Program Program::derivative(Mode mode, unsigned blanks) const {
  // Each order at least doubles the operands, so this bounds the order too.
  constexpr int kMaxOperands = 1 << 20;
  if (operand_count() + result_count() > kMaxOperands) {
    throw ValueError(message(name(), ": it has too many operands for another derivative; at most ",
                             kMaxOperands, " are allowed"));
  }
  if (blanks >> (is_plain_call() ? argument_count() : 0) != 0) {
    throw ValueError(message(name(), ": only the inputs of a single call can be blanks"));
  }
  const Level level{mode, operand_count(), is_plain_call() ? result_count() : 0, result_count(),
                    blanks};
  std::vector<int> operand_ports, result_ports;
  for (int i = 0; i < level.operands; ++i) operand_ports.push_back(operand(i).port);
  for (int i = 0; i < level.results; ++i) {
    result_ports.push_back(levels_.empty() ? argument_count() + i
                                           : operand(level.operands - level.results + i).port);
  }

  Program derived = *this;
  derived.flags_.save = false;
  derived.levels_.push_back(level);
  const auto append = [&](const std::vector<int>& ports, Role role) {
    for (const int port : ports) derived.operands_.push_back({port, role});
  };
  if (levels_.empty()) append(operand_ports, Role::primal);
  for (int i = 0; blanks >> i != 0; ++i) {
    if ((blanks >> i & 1U) != 0) derived.operands_[i].role = Role::blank;
  }
  if (level.residuals > 0) append(result_ports, Role::residual);
  append(mode == Mode::jvp ? operand_ports : result_ports, Role::seed);
  append(mode == Mode::jvp ? result_ports : operand_ports, Role::blank);
  return derived;
}

Program Program::transposed() const {
  if (levels_.empty() || levels_.back().mode != Mode::jvp)
    throw ValueError(message(name(), ": it is no JVP"));
  Program found = function_ ? Program(function_) : Program(*operation_, flags_);
  for (const Level& level : levels_) {
    found = found.derivative(&level == &levels_.back() ? Mode::vjp : level.mode, level.blanks);
  }
  return found;
}

std::shared_ptr<const Executable> Program::executable_for(std::span<const ConstView> stacks,
                                                          const Signature* signature,
                                                          bool kept) const {
  const auto make = [&] {
    const auto given = [&](int first, int count) {
      std::vector<bool> mask;
      for (const ConstView& x : stacks.subspan(first, count)) mask.push_back(static_cast<bool>(x));
      return mask;
    };
    std::shared_ptr<const Graph> graph;
    if (signature != nullptr)
      graph = graph_of_call(*operation_, signature->flags(), stacks, axes_of(signature->batch()));
    for (const Level& level : levels_) {
      const bool is_jvp = level.mode == Mode::jvp;
      const int seeds = level.operands + level.residuals;
      const int blanks = seeds + (is_jvp ? level.operands : level.results);
      Request request{.mode = level.mode,
                      .moving = given(is_jvp ? seeds : blanks, level.operands),
                      .seeded = given(is_jvp ? blanks : seeds, level.results),
                      .kept = kept || level.residuals == 0,
                      .first_order = &level == &levels_.back()};
      for (int i = 0; i < level.residuals; ++i) {
        const ConstView& x = stacks[level.operands + i];
        const Operand& result = operation_->results[i];
        // To a further derivative, saved factors would wrongly be constants.
        const bool counts = result.saved ? request.first_order : kept || !result.is_floating();
        request.residuals.push_back(x && counts ? std::optional(type_of(x)) : std::nullopt);
        if (!result.is_floating()) request.seeded[i] = false;
      }
      if (level.residuals > 0) request.masks_items = masks_items(*signature, request.seeded);
      const auto derived = differentiate(graph ? *graph : function_->executable.graph(), request);
      // The blanks for its results are operands too.
      for (int i = 0; i < derived->outputs.size(); ++i) derived->arguments.push_back({});
      graph = derived;
    }
    std::vector<bool> seeds;
    seeds.reserve(operands_.size());
    for (const Slot& slot : operands_) seeds.push_back(slot.role == Role::seed);
    return std::make_shared<const Executable>(graph, function_ != nullptr, seeds);
  };

  std::vector<Index> key;
  key.reserve(levels_.size() + 4 * (stacks.size() + 1));
  for (const Level& level : levels_) key.push_back(static_cast<Index>(level.mode));
  key.push_back(-1);
  for (const ConstView& x : stacks) key.push_back(x ? 1 : 0);
  if (function_) return function_->derivatives.get(key, make);

  key.insert(key.end(), {Index{kept}, static_cast<Index>(stacks[0].dtype()),
                         static_cast<Index>(axes_of(signature->batch()))});
  for (const ConstView& x : stacks.first(argument_count())) {
    if (x) key.insert(key.end(), {x.rows(), x.cols(), static_cast<Index>(type_of(x).varies)});
  }
  return recent_executable({operation_, signature->flags(), std::move(key)}, make);
}

std::vector<bool> Program::reads(unsigned moving, DType dtype) const {
  if (!is_plain_call()) return std::vector(operand_count(), true);
  const OperandList& inputs = operation_->inputs;
  const OperandList& results = operation_->results;
  // No shape changes the answer, and no flag but one that leaves out a result.
  Each<ConstView> stacks;
  for (int i = 0; i < inputs.size(); ++i) {
    const Shape shape =
        Shape{2, 2}.without_last(static_cast<int>(std::ranges::count(inputs[i].core, '.')));
    stacks[i] = {nullptr, inputs[i].dtype(dtype), shape, shape};
  }
  const Signature signature(*operation_, stacks, {.mode = flags_.mode});
  Request request{.mode = Mode::jvp, .kept = !is_half(dtype)};
  for (int i = 0; i < inputs.size(); ++i) {
    signature.make_stack(inputs[i], stacks[i]);
    request.moving.push_back((moving >> i & 1U) != 0);
  }
  const auto graph = graph_of_call(*operation_, signature.flags(), stacks, 0);
  for (int i = 0; i < results.size(); ++i) {
    const bool counts = !results[i].saved && (request.kept || !results[i].is_floating());
    request.residuals.push_back(counts ? std::optional(graph->outputs[i].type()) : std::nullopt);
    request.seeded.push_back(results[i].is_floating());
  }
  std::vector<bool> found(inputs.size() + results.size());
  try {
    const auto tangents = differentiate(*graph, request);
    for (int i = 0; i < std::ssize(found); ++i) found[i] = tangents->reads(i);
  } catch (const NoDerivative&) {
    return found;  // It is thrown again if the derivative is ever taken.
  }
  return found;
}

}  // namespace lanewise
