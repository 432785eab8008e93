#include "ops/common/spectral.h"

namespace lanewise {
namespace {

void check_power(Signature& call) {
  if (std::isfinite(call.flags().power)) return;
  throw ValueError(message("powmh: p must be finite, got ", call.flags().power));
}

Settings settings_of(const HermitianOptions& options, double p) {
  Settings settings = options;
  settings.flags.power = p;
  return settings;
}

}  // namespace

constinit const Operation ops::powmh =
    hermitian_function<[](Flags flags) { return flags; }>("powmh", "p upper", check_power);

void powmh(const ConstView& a, double p, const View& power, const HermitianOptions& options,
           const Context& context) {
  execute(ops::powmh, {a}, {power}, settings_of(options, p), context);
}

Array powmh(const ConstView& a, double p, const HermitianOptions& options, const Context& context) {
  return evaluate(ops::powmh, {a}, settings_of(options, p), context)[0];
}

void powmh_vjp(const ConstView& a, double p, const ConstView& g, const View& ga,
               const HermitianOptions& options, const Context& context) {
  pull_back(ops::powmh, {{a}, {}, {g}, {ga}}, settings_of(options, p), context);
}

}  // namespace lanewise
