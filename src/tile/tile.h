// One thread's tile, and the way of the caller's items into it and out again.
#pragma once

#include "tile/workspace.h"

namespace lanewise {

/// The items of one tile in the caller's memory.
struct TileItems {
  std::span<const ItemRun> operands;  ///< the arguments, then the outputs
  const ItemRun* info = nullptr;
  Index count = 0;
  bool continues = false;  ///< more items follow in each operand
};

class Tile {
 public:
  explicit Tile(const TileCode& code);

  /// Runs what items share, unless it has for this call.
  void prepare(std::uint64_t call, const TileItems& items);
  /// Returns `Status::flags`. A failed item gives NaN, -1 or false. A doubted one gives nothing of
  /// use, adds to no sum, and is appended to `doubted`.
  std::int32_t run(const TileItems& items, std::vector<Index>& doubted);
  /// Adds the sums of the summed outputs' entries to `totals`, in order, and starts them afresh.
  void drain(std::span<double> totals);

 private:
  [[nodiscard]] const ssa::Array& array(std::int32_t k) const { return space_.array(k); }
  [[nodiscard]] Entries entries_of(std::int32_t k) const { return space_.entries_of(k); }
  [[nodiscard]] Entries in_passes(std::int32_t k, Index passes) const {
    return {entries_of(k).first, passes * code_.pass_bytes, code_.stride};
  }
  [[nodiscard]] bool is_shared(std::size_t operand) const {
    return code_.lowered.layouts[operand] == OperandLayout::shared;
  }

  void aim(const TileItems& items, Index passes);
  void load(bool shared, const TileItems& items, Index passes);
  void move(const ItemRun& run, const Entries& entries, bool loads) const;
  [[nodiscard]] std::int32_t status_word(Index entry, Index item) const;
  void add_to_sums(const Entries& totals, const Entries& terms, Index size, Index count,
                   std::int32_t alarms) const;
  std::int32_t report(const TileItems& items, std::int32_t alarms,
                      std::vector<Index>& doubted) const;

  const TileCode& code_;
  std::size_t arguments_;
  Index word_;  // its bytes
  Workspace space_;
  Entries sums_;
  std::vector<std::byte*> addresses_;  // of the dense operands, for each pass
  std::vector<std::byte*> staged_;     // room for one pass of each streamed operand
  std::uint64_t prepared_for_ = 0;
};

}  // namespace lanewise
