#include "lower/small_steps.h"

#include "lower/small_matrix.h"

namespace lanewise {
namespace {

/// Adds the `info`, and spoils the results of an item that has failed. What a program that guards
/// still doubts is not finite, or has not converged.
void conclude(ssa::Builder& builder, const Step& step, std::vector<Words>& results) {
  using ssa::Opcode;
  if (builder.guards()) recorded::fail<float>({builder.take_doubts()}, 1);
  const ssa::Id info = recorded::Recording::info();
  const ssa::Id is_sound = builder.compute(Opcode::int_equal, info, ssa::kZero);
  const ssa::Id nan = builder.number(std::numeric_limits<double>::quiet_NaN());
  const bool spoils = step.operation != &ops::lu_factor || !step.flags().pivot;
  results.resize(step.results.size());
  for (int i = 0; i < step.results.size() && spoils && info != ssa::kZero; ++i) {
    if (!is_floating(step.results[i].dtype())) continue;
    for (ssa::Id& word : results[i]) word = builder.compute(Opcode::select, is_sound, word, nan);
  }
  if (step.info()) results.back() = {info};
}

}  // namespace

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
       {recorded::inline_elimination, recorded::inline_determinant, recorded::inline_orthogonal,
        recorded::inline_svd, recorded::inline_fit}) {
    if (recorded::Results results = family({step, inputs}))
      return conclude(builder, step, *results), results;
  }
  return {};
}

}  // namespace lanewise
