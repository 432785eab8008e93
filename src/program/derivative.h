// Records the derivatives of a call. Tangents come from the operations' rules, and gradients from
// transposing those, so that each derivative is written once.
#pragma once

#include <stdexcept>

#include "program/signature.h"
#include "program/transcribe.h"

namespace lanewise {

class NoDerivative : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

/// Where a derivative's slots begin: for the call's inputs, its results, and the tangents of the
/// former or the cotangents of the latter.
inline constexpr int kInputSlots = 0, kResultSlots = kEach, kSeedSlots = 2 * kEach;

/// A call whose derivative is wanted. Shapes are those of stacks of matrices, or empty for none.
struct Site {
  const Signature& signature;
  DType dtype;
  Each<Shape> inputs = {};
  Each<Shape> moving = {};  ///< of the inputs with respect to which it is taken
  Each<bool> cotangents = {};
  bool kept = true;  ///< as in `Point`
  bool saved = false;
  bool first_order = false;
};

/// The outputs are the results' tangents, which may need broadcasting.
void record_tangents(Program& program, const Site& site);

/// The outputs are the inputs' gradients.
void record_gradients(Program& program, const Site& site);

/// The tangents of one step's results.
Values push_forward(Program& program, const Point& at, Values tangents);

/// Takes cotangents back through the linear steps among a program's first `count`.
void transpose_steps(Program& program, int count, ByNode& cotangent);

}  // namespace lanewise
