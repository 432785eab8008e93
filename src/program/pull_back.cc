// The VJP of every operation: its checks, then its backward kernel or its transposed rule.
#include "core/message.h"
#include "lanewise/error.h"
#include "program/derivative.h"
#include "program/execute.h"
#include "program/replay.h"

namespace lanewise {
namespace {

/// The arguments' names in the public headers.
struct Names {
  std::string function;
  Each<std::string> cotangents, gradients;

  explicit Names(const Operation& operation) : function(std::string(operation.name) + "_vjp") {
    for (int i = 0; i < operation.results.floating(); ++i) {
      const std::string name = operation.results.floating() == 1 ? "" : operation.results[i].name;
      cotangents[i] = (name.size() > 1 ? "g_" : "g") + name;
    }
    constexpr std::array kMembers{"gradients.a", "gradients.b", "gradients.add"};
    for (int i = 0, count = 0; i < operation.inputs.size(); ++i) {
      if (!operation.inputs[i].is_floating()) continue;
      const int floating = operation.inputs.floating();
      const bool is_member = floating > 1 && floating <= std::ssize(kMembers);
      gradients[i] = is_member ? kMembers.at(count++) : std::string("g") + operation.inputs[i].name;
    }
  }
};

[[noreturn]] void refuse_absent(const Names& names, const char* name) {
  throw ValueError(message(names.function, ": ", name, " is needed, but was left out"));
}

/// An input that is not read may be left out. Its gradient then has its shape.
Signature signature_of(const Operation& operation, const Names& names, const Pullback& given,
                       const Flags& flags) {
  Shapes inputs{};
  Shapes cotangents{};
  Each<const char*> aliases{};
  for (int i = 0; i < kEach; ++i) {
    if (given.inputs[i] && !(operation.inputs[i].broadcasts && given.gradients[i])) {
      inputs[i] = &given.inputs[i].shape();
    } else if (given.gradients[i]) {
      inputs[i] = &given.gradients[i].shape();
      aliases[i] = names.gradients[i].c_str();
    }
    if (given.cotangents[i]) cotangents[i] = &given.cotangents[i].shape();
  }
  return {operation, inputs, flags, names.function.c_str(), aliases, cotangents};
}

/// The argument that the call takes its type and device from.
std::pair<const char*, ConstView> leader(const Operation& operation, const Names& names,
                                         const Pullback& given) {
  if (given.inputs[0]) return {operation.inputs[0].name, given.inputs[0]};
  for (int i = 0; i < kEach; ++i) {
    if (!given.cotangents[i] || operation.results[i].type != Type::same) continue;
    return {names.cotangents[i].c_str(), given.cotangents[i]};
  }
  const int last = given.gradients[0] ? 0 : operation.inputs.size() - 1;
  return {names.gradients[last].c_str(), given.gradients[last]};
}

/// Checks the arguments, and returns those that count as stacks of matrices.
Pullback checked(Call& call, const Signature& signature, const Names& names,
                 const Pullback& given) {
  const Operation& operation = signature.operation();
  const auto take = [&](const char* name, const Operand& result, const ConstView& x) {
    call.input(name, x, result.dtype(call.dtype()), signature.shape(result));
    return signature.as_stack(result, x);
  };
  check_inputs(call, signature, given.inputs);
  Pullback stacks;
  bool saved = false;
  for (int i = 0; i < operation.results.size(); ++i) {
    const Operand& result = operation.results[i];
    const ConstView& x = given.results[i];
    if (given.cotangents[i]) {
      stacks.cotangents[i] = take(names.cotangents[i].c_str(), result, given.cotangents[i]);
    }
    saved = saved || (result.saved && x && x.size() > 0);
    const bool is_rounded = result.is_floating() && is_half(call.dtype());
    const bool counts =
        result.saved ? saved && element_count(signature.shape(result)) > 0 : x && !is_rounded;
    if (counts) stacks.results[i] = take(result.name, result, x);
  }
  for (int i = 0; i < operation.inputs.size(); ++i) {
    const Operand& input = operation.inputs[i];
    const View& gradient = given.gradients[i];
    if (!input.broadcasts) stacks.inputs[i] = signature.as_stack(input, given.inputs[i]);
    if (!gradient && (i > 0 || operation.inputs.floating() > 1)) continue;
    const Shape& shape =
        given.inputs[i] && !input.broadcasts ? given.inputs[i].shape() : gradient.shape();
    stacks.gradients[i] = signature.as_stack(
        input, call.output(names.gradients[i].c_str(), gradient, input.dtype(call.dtype()), shape));
  }
  return stacks;
}

void run_rule(Call& call, const Signature& signature, const Names& names, const Pullback& stacks) {
  const Operation& operation = signature.operation();
  Site site{signature, call.dtype()};
  site.kept = !is_half(call.dtype());
  site.first_order = true;
  std::array<ConstView, 3 * kEach> arguments;
  for (int i = 0; i < kEach; ++i) {
    if (stacks.gradients[i]) site.moving[i] = site.inputs[i] = stacks.gradients[i].shape();
    if (stacks.inputs[i]) {
      arguments[kInputSlots + i] = distinct_matrices(stacks.inputs[i]);
      site.inputs[i] = arguments[kInputSlots + i].shape();
    } else if (i < operation.inputs.size() && !stacks.gradients[i] &&
               !operation.inputs[i].optional) {
      site.inputs[i] = signature.stack_shape(operation.inputs[i]);
    }
    arguments[kResultSlots + i] = stacks.results[i];
    arguments[kSeedSlots + i] = stacks.cotangents[i];
    site.cotangents[i] = static_cast<bool>(stacks.cotangents[i]);
    site.saved = site.saved || (stacks.results[i] && operation.results[i].saved);
  }
  Program program(axes_of(signature.batch()));
  record_gradients(program, site);
  for (const Node& node : program.nodes) {
    if (node.slot < 0 || arguments[node.slot]) continue;
    if (node.slot < kResultSlots) refuse_absent(names, operation.inputs[node.slot].name);
    const Operand& result = operation.results[node.slot - kResultSlots];
    call.input(result.name, {}, call.dtype(), signature.shape(result));  // which throws
  }
  replay(call, program, signature.batch(), arguments, stacks.gradients, {});
}

}  // namespace

void pull_back(const Operation& operation, const Pullback& arguments, const Settings& settings,
               const Context& context) {
  const Names names(operation);
  if (operation.results.floating() == 1 && !arguments.cotangents[0]) refuse_absent(names, "g");
  Flags flags = settings.flags;
  flags.save = false;
  const Signature signature = signature_of(operation, names, arguments, flags);
  const auto [name, like] = leader(operation, names, arguments);
  Call call(names.function.c_str(), context, name, like);
  const Pullback stacks = checked(call, signature, names, arguments);

  const auto has_entries = [](const auto& x) { return x && x.size() > 0; };
  const auto is_summed = [&](const View& gradient) {
    return gradient && element_count(gradient.batch_shape()) < element_count(signature.batch());
  };
  if (std::ranges::none_of(stacks.cotangents, has_entries) ||
      std::ranges::none_of(stacks.gradients, has_entries)) {
    for (const View& gradient : stacks.gradients) {
      if (gradient) call.run(CopyTask{.to = gradient});
    }
  } else if (operation.backward == nullptr || std::ranges::any_of(stacks.gradients, is_summed) ||
             !operation.backward(call, stacks, signature.flags())) {
    run_rule(call, signature, names, stacks);
  }
  call.finish();
}

}  // namespace lanewise
