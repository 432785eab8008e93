// The tasks around the exponential, under the terms of tasks.h.
#pragma once

#include "lanewise/tasks.h"

namespace lanewise {

/// NaN or infinity gives NaN throughout.
struct ExpmTask {
  static constexpr std::string_view kName = "exponential";
  ConstView a = {};
  View exponential = {};

  auto operands() { return std::tie(exponential, a); }
};

/// The power of two at or below the largest real or imaginary part in x, or 1 unless that is
/// normal.
struct MagnitudeTask {
  static constexpr std::string_view kName = "magnitude";
  ConstView x = {};
  View to = {};  ///< 1 x 1, of the type of x

  auto operands() { return std::tie(to, x); }
};

}  // namespace lanewise
