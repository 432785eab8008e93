// Which operations a thread runs from the back end's own source, and how it calls them.
#include <bit>

#include "backends/cuda/codegen/emit.h"
#include "backends/cuda/codegen/expressions.h"
#include "backends/cuda/codegen/statements.h"
#include "ops/common/spectral.h"

namespace lanewise::gpu {
namespace {

std::string settings_of(const Step& step) {
  const Flags& flags = step.flags();
  const Value x = step.inputs[0];
  std::string text =
      message("{Modes(", static_cast<int>(flags.modes), "), ", flags.needs_sums ? "true" : "false",
              ", SpectrumTask::Function(", static_cast<int>(flags.function), "), ", flags.order);
  for (const double number : {flags.power, flags.rtol.value_or(0), epsilon(precision_of(flags, x)),
                              domain_tolerance(flags, x)})
    text += message(", same_bits<double>(", std::bit_cast<std::uint64_t>(number), "ULL)");
  return text + "}";
}

}  // namespace

bool is_thread_step(const Step& step) {
  constexpr Index kLongestSide = 8;
  constexpr Index kLargestExponentialBytes = 144;  // five such matrices must fit in registers
  const Operation* const operation = step.operation;
  if (operation->is_primitive()) return false;
  for (const Value& x : step.inputs) {
    if (x &&
        (!is_native_to(x.graph->real, x.dtype()) || std::max(x.rows(), x.cols()) > kLongestSide))
      return false;
  }
  if (operation == &ops::expm)
    return step.inputs[0].size() * size_of(step.inputs[0].dtype()) <= kLargestExponentialBytes;
  if (operation == &ops::mend_overflow) return step.inputs[0].rows() <= 4;  // as for `eigh`
  if (operation == &ops::join_modes) return static_cast<bool>(step.inputs[3]);
  if (operation == &ops::spectrum) return step.flags().order < 2;
  const std::array others{&ops::slack,      &ops::quotient,    &ops::peaks,
                          &ops::across_cut, &ops::independent, &ops::magnitude};
  return std::ranges::count(others, operation) > 0;
}

/// It works on copies, since an array may be anywhere. Those of registers cost nothing.
void Statements::write_step(const Step& step, const ssa::Call& arrays) {
  shared_.has_steps = true;
  code_.open();
  std::string operands;
  const auto declare_copy = [&](const Value& x, std::int32_t array) {
    const Storage words{message("a", shared_.arrays++)};
    code_.line("real ", words.name, "[", program_.arrays[array].size, "];");
    operands += message(", steps::Local<", x.rows(), ", ", x.cols(), ">(", words.name, ", ",
                        x.is_transposed ? "true" : "false", ")");
    return words;
  };
  auto input = arrays.inputs.begin();
  for (int i = 0; i < step.operation->inputs.size(); ++i) {
    if (!step.inputs[i]) {
      operands += ", steps::Local<0, 0>()";
      continue;
    }
    copy(declare_copy(step.inputs[i], *input), storage_[*input], program_.arrays[*input].size);
    ++input;
  }
  std::vector<Storage> results;
  results.reserve(arrays.results.size());
  for (int i = 0; i < step.results.size(); ++i)
    results.push_back(declare_copy(step.results[i], arrays.results[i]));
  code_.line("steps::", step.operation->name, "<",
             is_complex(step.inputs[0].dtype()) ? "Complex<real>" : "real", ">(", settings_of(step),
             operands, ");");
  for (int i = 0; i < step.results.size(); ++i) {
    const std::int32_t array = arrays.results[i];
    if (!storage_[array].name.empty())
      copy(storage_[array], results[i], program_.arrays[array].size);
  }
  code_.close();
}

}  // namespace lanewise::gpu
