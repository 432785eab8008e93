// Runs a graph over a batch, a tile at a time.
#pragma once

#include <atomic>

#include "core/memo.h"
#include "tile/code.h"

namespace lanewise {

/// Any number of threads may call at once.
class TileRunner {
 public:
  /// `alike` says which arguments are the same for every item, then which outputs are summed over
  /// them.
  TileRunner(std::shared_ptr<const Graph> graph, std::vector<bool> alike,
             const TiledBackend& backend)
      : graph_(std::move(graph)), alike_(std::move(alike)), backend_(backend) {}

  [[nodiscard]] DType real() const { return graph_->real; }
  [[nodiscard]] bool has_machine_code();

  /// The stacks are the arguments and then the results, none complex or of a half type, that
  /// broadcast to the batch. The parts of a complex row alternate. A result that is summed has one
  /// matrix.
  void run(const Shape& batch, std::vector<View> stacks, const Status& status,
           const Context& context);

 private:
  class Variant;
  class Range;

  /// `dense` says which operands are, and may be empty.
  Variant& variant(const std::vector<bool>& dense, bool is_careful);

  std::shared_ptr<const Graph> graph_;
  std::vector<bool> alike_;
  const TiledBackend& backend_;
  Memo<std::pair<std::vector<bool>, bool>, Variant> variants_;
  std::atomic<std::uint64_t> calls_ = 0;
};

/// Why the graph runs faster call by call, or must, or nothing. It depends on no batch, so no
/// item's bits do.
std::string against_tiles(const Graph& graph, const std::vector<bool>& alike);

}  // namespace lanewise
