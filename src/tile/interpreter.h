// One thread's tile, and the interpreter that works on it.
#pragma once

#include "core/memory.h"
#include "tile/runner.h"

namespace lanewise {

/// The items of one tile in the caller's memory.
struct TileItems {
  std::span<const ItemRun> arguments, results;
  Index count;
  /// Whether a next tile follows in each, to be fetched meanwhile.
  bool continues = false;
};

class Interpreter {
 public:
  explicit Interpreter(const TileCode& code);

  /// Runs what items share, unless it has for this call.
  void prepare(std::uint64_t call, const TileItems& items);
  /// Returns `Status::flags`. Unless that is 0, `info` has each item's.
  std::int32_t run(const TileItems& items);
  [[nodiscard]] std::span<const std::int32_t> info() const { return so_far_.info; }

  /// Adds the sums of each summed result's entries to `totals`, one result after another, and
  /// starts them afresh.
  void drain(std::span<double> totals);

 private:
  struct Prepared {
    TileKernel kernel;  ///< null for what the interpreter does itself
    TileStep step;
    const Instruction* instruction;
    Index fetched_lines;
  };

  void bind(const Instruction& instruction);
  void perform(const Prepared& prepared, const TileItems& items);
  void check(const Prepared& prepared);
  /// For a type other than the tile's.
  void move_items(const ItemRun& run, Index offset, bool loads) const;
  template <class R>
  [[nodiscard]] std::span<R> entry(Index offset) const {
    return {reinterpret_cast<R*>(tile() + offset), static_cast<std::size_t>(code_.items)};
  }
  [[nodiscard]] std::byte* tile() const { return static_cast<std::byte*>(memory_.get()); }

  const TileCode& code_;
  AlignedMemory memory_;
  std::vector<Prepared> steps_;
  std::vector<std::vector<std::function<void()>>> calls_;
  std::vector<std::shared_ptr<void>> temporaries_;  // of those
  std::uint64_t prepared_for_ = 0;

  /// Each item's `info` and the place of the check that it came from, if any flag is set.
  struct Failures {
    std::int32_t flags = 0;
    std::vector<std::int32_t> info;
    std::vector<Index> checks;
  };
  Failures so_far_, shared_;
};

}  // namespace lanewise
