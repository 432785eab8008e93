// Lowers a graph to scalar SSA.
#pragma once

#include "ir/graph.h"
#include "lower/ssa.h"

namespace lanewise {

/// How an argument or an output lies in the caller's memory. No item's bits depend on that.
enum class OperandLayout : std::uint8_t {
  strided,
  dense,   ///< the items lie end to end, and no element is narrower than a word
  shared,  ///< an argument is the same for every item, and an output is summed over them
};

struct LoweringOptions {
  std::vector<OperandLayout> layouts;  ///< of the arguments, then of the outputs
  /// A careful program doubts no item. It calls the kernels for all but plain arithmetic.
  bool is_careful = false;
  bool estimates_roots = false;  ///< the machine has `inverse_root_estimate`
  bool guards = false;           ///< as `ssa::Builder::guards`; it doubts no item either
};

struct LoweredLoop;

/// A program computes in the graph's real type, and holds a boolean as a real 0 or 1. It moves
/// values of other types as they are, in two words if they are wider, and leaves their arithmetic
/// to kernels. Each value's array is dense, in row-major order.
struct Lowered {
  /// In `alarm`, beside the flags of a `Status`: the careful program must redo this item.
  static constexpr std::int32_t kDoubted = 4;

  std::shared_ptr<const Graph> graph;
  ssa::Program program;
  std::vector<OperandLayout> layouts;
  std::vector<std::int32_t> operands;                 ///< their arrays
  std::vector<const Step*> calls;                     ///< by number. Absent inputs have no array.
  std::map<int, std::shared_ptr<LoweredLoop>> loops;  ///< the calls that run a loop, and no kernel
  /// An array of two words, or -1 if both are always 0: the item's alarm, and its `info`.
  std::int32_t status = -1;
};

/// A loop's body is a program of its own, which makes one trip and overwrites its carries. So it
/// has its own registers and its own width, and may call kernels.
struct LoweredLoop {
  /// An array of the outer program, and one of the body.
  struct Link {
    std::int32_t outer, inner;
  };

  Loop form;
  Lowered body = {};
  /// What is copied in before the first trip, and out after the last. If the loop stops, both start
  /// with the carry that says so.
  std::vector<Link> given = {}, kept = {};
  /// What is copied in and out for each trip, a slice at a time.
  std::vector<Link> sliced = {}, stacked = {};
  /// Unless they are -1: the outer array of the counts, and the body's of the trip's number.
  std::int32_t count = -1, trip = -1;

  /// Whether its items may change lanes, so that those that have stopped cost nothing.
  [[nodiscard]] bool compacts() const { return form.stops && sliced.empty() && stacked.empty(); }
};

Lowered lower(std::shared_ptr<const Graph> graph, const LoweringOptions& options);

/// Whether it is an operation that may refuse its pivots, and so give an `info` of -1.
bool reads_pivots(const Step& step);

/// Whether a program in this precision has instructions for arithmetic on this type.
inline bool is_native_to(DType real, DType dtype) {
  return real_type(dtype) == real || dtype == DType::boolean;
}

}  // namespace lanewise
