// The public forms of every operation, derived from its declaration.
#pragma once

#include "ir/signature.h"

namespace lanewise {

/// The shape of each result.
Each<Shape> infer(const Operation& operation, const Shapes& inputs, const Settings& settings = {});

/// The failure of a Cholesky factorisation of the first input. If NaN caused it, `execute` says so.
std::string not_positive_definite(std::int32_t info);

/// Checks a call, and runs it. `fresh` results were just made as the signature asks: they need no
/// checks.
void execute(const Signature& signature, std::span<const ConstView> inputs,
             std::span<const View> results, const View& info, const Context& context,
             bool fresh = false);
inline void execute(const Operation& operation, const Each<ConstView>& inputs,
                    const Each<View>& results, const Settings& settings, const Context& context) {
  execute(Signature(operation, inputs, settings.flags), inputs, results, settings.info, context);
}

/// The same into new arrays. Saved results go to those of `given`.
Each<Array> evaluate(const Operation& operation, const Each<ConstView>& inputs,
                     const Settings& settings, const Context& context, Each<View> given = {});

/// Checks a VJP, and runs it. See lanewise.h.
void pull_back(const Operation& operation, const Pullback& arguments, const Settings& settings,
               const Context& context);

/// Runs a checked VJP that needs no graph: one with nothing to compute, or one that the operation's
/// backward kernel takes. Results and cotangents have the whole batch.
bool pull_back_directly(const Call& call, const Signature& signature, const Shape& batch,
                        const Pullback& stacks);

/// Checks what an operation and its VJP have alike.
void check_inputs(Call& call, const Signature& signature, std::span<const ConstView> inputs);

}  // namespace lanewise
