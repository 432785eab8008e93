// Arithmetic on planes, as instructions. Work on what is known to be zero is left out, so the
// formulas for complex matrices serve real ones at no cost.
#pragma once

#include "tile/builder.h"

namespace lanewise {

struct Planes {
  Plane re, im;
};

class Arithmetic : public Builder {
 public:
  Plane map(EntryFunction function, std::initializer_list<Plane> operands);
  /// A constant condition costs nothing.
  Plane where(const Plane& condition, const Plane& x, const Plane& y);
  Plane multiply(const Plane& x, const Plane& y);
  Planes multiply(const Planes& x, const Planes& y);
  /// x and y, each under its weights, and summed.
  Plane combine(const Plane& x, const Weights& u, const Plane& y, const Weights& v);
  Plane add(const Plane& x, const Plane& y, float sign = 1) {
    return combine(x, {}, y, {sign, sign, sign});
  }

  /// alpha a b, and then `add` with one more rounding.
  Plane product(const Plane& a, const Plane& b, double alpha = 1, const Plane& add = {});
  Planes product(const Planes& a, const Planes& b, std::complex<double> alpha);
  /// Along the axes that become 1.
  Plane sum(const Plane& x, const Extents& from, const Extents& to);

  /// Adds each entry of x to the place that it has an index for.
  Plane scatter_add(const Plane& x, std::span<const double> indices, Index rows, Index cols);

  /// x itself if its entries are consecutive.
  Plane contiguous(const Plane& x);
};

}  // namespace lanewise
