#include "ops/common/spectral.h"

namespace lanewise {

constinit const Operation ops::sqrtmh = hermitian_function<[](Flags flags) {
  flags.power = 0.5;
  return flags;
}>("sqrtmh");

void sqrtmh(const ConstView& a, const View& root, const HermitianOptions& options,
            const Context& context) {
  execute(ops::sqrtmh, {a}, {root}, options, context);
}

Array sqrtmh(const ConstView& a, const HermitianOptions& options, const Context& context) {
  return evaluate(ops::sqrtmh, {a}, options, context)[0];
}

void sqrtmh_vjp(const ConstView& a, const ConstView& g, const View& ga,
                const HermitianOptions& options, const Context& context) {
  pull_back(ops::sqrtmh, {{a}, {}, {g}, {ga}}, options, context);
}

}  // namespace lanewise
