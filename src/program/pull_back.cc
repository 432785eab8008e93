// The C++ VJP of every operation: its checks, then its backward kernel or the graph of its
// gradients.
#include "core/message.h"
#include "lanewise/error.h"
#include "program/execute.h"
#include "program/program.h"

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
    call.input(name, x, result.dtype(call.dtype(), signature.flags()), signature.shape(result));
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

/// Stands for a stack that was left out.
ConstView blank(DType dtype, const Shape& shape) { return {nullptr, dtype, shape, shape}; }

void run_graph(Call& call, const Signature& signature, const Names& names, const Pullback& given) {
  const Operation& operation = signature.operation();
  const int inputs = operation.inputs.size();
  const int results = operation.results.size();
  std::vector<ConstView> stacks;
  for (int i = 0; i < inputs; ++i) {
    const Operand& input = operation.inputs[i];
    const View& gradient = given.gradients[i];
    const Shape shape = gradient ? gradient.shape() : signature.stack_shape(input);
    stacks.push_back(given.inputs[i]               ? distinct_matrices(given.inputs[i])
                     : gradient || !input.optional ? blank(input.dtype(call.dtype()), shape)
                                                   : ConstView());
  }
  for (int i = 0; i < results; ++i) {
    const Operand& result = operation.results[i];
    stacks.push_back(
        given.results[i] || result.saved
            ? given.results[i]
            : blank(result.dtype(call.dtype(), signature.flags()), signature.stack_shape(result)));
  }
  stacks.insert(stacks.end(), given.cotangents.begin(), given.cotangents.begin() + results);
  stacks.insert(stacks.end(), given.gradients.begin(), given.gradients.begin() + inputs);

  const auto gradients = Program(operation, signature.flags())
                             .derivative(Mode::vjp)
                             .executable_for(stacks, &signature, !is_half(call.dtype()));
  for (int i = 0; i < inputs; ++i) {
    if (gradients->graph().reads(i) && !given.inputs[i])
      refuse_absent(names, operation.inputs[i].name);
  }
  for (int i = 0; i < results; ++i) {
    if (!gradients->graph().reads(inputs + i) || given.results[i]) continue;
    const Operand& result = operation.results[i];
    call.input(result.name, {}, call.dtype(), signature.shape(result));  // which throws
  }
  gradients->run(call, signature.batch(), stacks, std::span(given.gradients).first(inputs), {});
}

}  // namespace

bool pull_back_directly(const Call& call, const Signature& signature, const Shape& batch,
                        const Pullback& stacks) {
  const auto has_entries = [](const auto& x) { return x && x.size() > 0; };
  const auto is_summed = [&](const View& gradient) {
    return gradient && element_count(gradient.batch_shape()) < element_count(batch);
  };
  if (std::ranges::none_of(stacks.cotangents, has_entries) ||
      std::ranges::none_of(stacks.gradients, has_entries)) {
    for (const View& gradient : stacks.gradients) {
      if (gradient) call.run(CopyTask{.to = gradient});
    }
    return true;
  }
  const auto backward = signature.operation().backward;
  return backward != nullptr && std::ranges::none_of(stacks.gradients, is_summed) &&
         backward(call, stacks, signature.flags());
}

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
  if (!pull_back_directly(call, signature, signature.batch(), stacks)) {
    run_graph(call, signature, names, stacks);
  }
  call.finish();
}

}  // namespace lanewise
