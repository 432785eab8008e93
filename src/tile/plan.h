// A graph as instructions on the entries of a tile. See core/tiles.h.
#pragma once

#include "ir/entries.h"

namespace lanewise {

/// Where a matrix lies, for an operation's own kernel. A complex entry takes two places.
struct Placed {
  DType dtype = DType::float32;
  Index rows = 0, cols = 0, row_step = 0, col_step = 0;
};

/// A step that the kernels of the single call run. Its table starts with each matrix's first entry.
struct KernelCall {
  const Step* step;
  std::vector<Placed> results;
  std::vector<std::optional<Placed>> inputs;
  bool has_info = false;  ///< the last result is its `info`
};

struct Instruction {
  enum class Kind : std::uint8_t {
    map,
    product,
    separate,
    interleave,
    call,
    load,
    check,  ///< fails the items whose `info` is not 0
    store,
    accumulate
  };

  Kind kind = Kind::map;
  EntryFunction function = EntryFunction::copy;
  int rows = 0, cols = 1, depth = 0;
  bool adds = false;
  double alpha = 1;
  int subject = -1;  ///< the number of the call, the argument or the result; or a check's offset
  /// Its entries in the plan's table. It writes the first `written`, and reads the rest.
  Index first = 0, count = 0, written = 0;

  /// Roughly, in operations on vectors for each vector of an entry.
  [[nodiscard]] Index cost() const;
};

struct TilePlan {
  std::shared_ptr<const Graph> graph;  ///< which the calls point into
  /// The first `shared` depend on no item, so they run once for all tiles.
  std::vector<Instruction> instructions;
  Index shared = 0;
  std::vector<Index> table;
  std::vector<KernelCall> calls;
  std::vector<std::pair<Index, double>> constants;
  Index entries = 0;  ///< that a tile needs room for
};

/// `alike` says which arguments are the same for every item, then which outputs are summed over
/// them.
///
/// A tile computes in the graph's real type, and holds a boolean as a real 0 or 1. It moves values
/// of other types as they are, in two places if they are wider, and leaves their arithmetic to
/// tasks.
TilePlan plan_tile(const std::shared_ptr<const Graph>& graph, const std::vector<bool>& alike);

/// Why the graph runs faster call by call, or must, or nothing. It depends on no batch, so no
/// item's bits do.
std::string against_tiles(const Graph& graph, const std::vector<bool>& alike);

}  // namespace lanewise
