// A program as instructions on the entries of a tile. See core/tiles.h.
#pragma once

#include "program/entries.h"

namespace lanewise {

/// Where a matrix lies, for an operation's own kernel. A complex entry takes two places.
struct Placed {
  DType dtype = DType::float32;
  Index rows = 0, cols = 0, row_step = 0, col_step = 0;
};

/// A step that the kernels of the single call run. Its table starts with each matrix's first entry.
struct KernelCall {
  const Operation* operation;
  Flags flags;
  std::vector<Placed> results;
  Each<std::optional<Placed>> inputs;
};

struct Instruction {
  enum class Kind : std::uint8_t {
    map,
    product,
    separate,
    interleave,
    call,
    load,
    store,
    accumulate
  };

  Kind kind = Kind::map;
  EntryFunction function = EntryFunction::copy;
  int rows = 0, cols = 1, depth = 0;
  bool adds = false;
  double alpha = 1;
  int subject = -1;  ///< the number of the call, the argument or the result
  /// Its entries in the plan's table. It writes the first `written`, and reads the rest.
  Index first = 0, count = 0, written = 0;

  /// Roughly, in operations on vectors for each vector of an entry.
  [[nodiscard]] Index cost() const;
};

struct TilePlan {
  /// The first `shared` depend on no item, so they run once for all tiles.
  std::vector<Instruction> instructions;
  Index shared = 0;
  std::vector<Index> table;
  std::vector<KernelCall> calls;
  std::vector<std::pair<Index, double>> constants;
  Index entries = 0;  ///< that a tile needs room for
};

/// Why the program runs faster call by call, or nothing. It depends on no batch, so no bits do.
std::string against_tiles(const Program& program);

/// `alike` says which arguments are the same for every item, then which results are summed over
/// them.
TilePlan plan_tile(const Program& program, const std::vector<bool>& alike);

}  // namespace lanewise
