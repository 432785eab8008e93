#include "ops/common/spectral.h"

namespace lanewise {

constinit const Operation ops::expmh = hermitian_function<[](Flags flags) {
  flags.function = SpectrumTask::Function::exp;
  return flags;
}>("expmh");

void expmh(const ConstView& a, const View& exponential, const HermitianOptions& options,
           const Context& context) {
  execute(ops::expmh, {a}, {exponential}, options, context);
}

Array expmh(const ConstView& a, const HermitianOptions& options, const Context& context) {
  return evaluate(ops::expmh, {a}, options, context)[0];
}

void expmh_vjp(const ConstView& a, const ConstView& g, const View& ga,
               const HermitianOptions& options, const Context& context) {
  pull_back(ops::expmh, {{a}, {}, {g}, {ga}}, options, context);
}

}  // namespace lanewise
