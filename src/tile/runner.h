// Runs a graph over a batch, a tile at a time.
#pragma once

#include <atomic>

#include "core/memo.h"
#include "tile/tile.h"

namespace lanewise {

/// Any number of threads may call at once.
class TileRunner {
 public:
  /// `alike` says which arguments are the same for every item, then which outputs are summed over
  /// them.
  TileRunner(std::shared_ptr<const Graph> graph, std::vector<bool> alike,
             const TiledBackend& backend, bool is_careful = false);
  TileRunner(const TileRunner&) = delete;
  TileRunner& operator=(const TileRunner&) = delete;
  ~TileRunner();

  [[nodiscard]] const TileCode& code() const { return code_; }

  /// The stacks are the arguments and then the results, none complex or of a half type, that
  /// broadcast to the batch. The parts of a complex row alternate. A result that is summed has one
  /// matrix.
  void run(const Shape& batch, std::vector<View> stacks, const Status& status,
           const Context& context);

 private:
  class Range;

  std::unique_ptr<Tile> borrow();
  void give_back(std::unique_ptr<Tile> tile);
  /// That of the items which this one doubts. It is made when the first turns up.
  TileRunner& careful();

  std::vector<bool> alike_, summed_;
  TileCode code_;
  Memo<bool, TileRunner> careful_;
  std::array<std::atomic<Tile*>, 64> idle_ = {};
  std::atomic<std::uint64_t> calls_ = 0;
};

/// Why the graph runs faster call by call, or must, or nothing. It depends on no batch, so no
/// item's bits do.
std::string against_tiles(const Graph& graph, const std::vector<bool>& alike);

}  // namespace lanewise
