#include "ops/common/spectral.h"

namespace lanewise {

constinit const Operation ops::logmh = hermitian_function<[](Flags flags) {
  flags.function = SpectrumTask::Function::log;
  return flags;
}>("logmh");

void logmh(const ConstView& a, const View& logarithm, const HermitianOptions& options,
           const Context& context) {
  execute(ops::logmh, {a}, {logarithm}, options, context);
}

Array logmh(const ConstView& a, const HermitianOptions& options, const Context& context) {
  return evaluate(ops::logmh, {a}, options, context)[0];
}

void logmh_vjp(const ConstView& a, const ConstView& g, const View& ga,
               const HermitianOptions& options, const Context& context) {
  pull_back(ops::logmh, {{a}, {}, {g}, {ga}}, options, context);
}

}  // namespace lanewise
