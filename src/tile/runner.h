// Runs a plan over a batch, a tile at a time.
#pragma once

#include <atomic>

#include "core/tiles.h"
#include "tile/plan.h"

namespace lanewise {

class Interpreter;

/// A plan, fitted to one back end's kernels.
struct TileCode {
  TileCode(TilePlan from, const TiledBackend& host);

  TilePlan plan;  ///< with its entries as offsets in bytes
  const TiledBackend& backend;
  DType real;
  const TileKernels& kernels;
  Index bytes;     ///< of an entry
  Index items;     ///< in a tile
  Index cost = 1;  ///< of the instructions that run for each tile
};

/// Any number of threads may call at once.
class TileRunner {
 public:
  TileRunner(TilePlan plan, const TiledBackend& backend);
  TileRunner(const TileRunner&) = delete;
  TileRunner& operator=(const TileRunner&) = delete;
  ~TileRunner();

  [[nodiscard]] const TileCode& code() const { return code_; }

  /// The stacks are the arguments and then the results, none complex or of a half type, that
  /// broadcast to the batch. The parts of a complex row alternate. A result that is summed has one
  /// matrix.
  void run(const Shape& batch, std::vector<View> stacks, Index arguments, const Status& status,
           const Context& context);

 private:
  std::unique_ptr<Interpreter> borrow();
  void give_back(std::unique_ptr<Interpreter> interpreter);

  TileCode code_;
  std::array<std::atomic<Interpreter*>, 64> idle_ = {};
  std::atomic<std::uint64_t> calls_ = 0;
};

}  // namespace lanewise
