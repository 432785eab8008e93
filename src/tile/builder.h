// Collects a tile's instructions, on blocks of entries that have no place yet.
#pragma once

#include <map>

#include "tile/plan.h"

namespace lanewise {

using Entry = std::int32_t;
/// Known to be zero, so that no work need be spent on it.
inline constexpr Entry kZero = 0;

/// A real matrix: which entry each of its own is. So to rearrange one costs nothing.
struct Plane {
  int rows = 0, cols = 0;
  std::vector<Entry> entries = {};  ///< by rows; none if all are zero

  template <class Pick>
  static Plane of(Index rows, Index cols, Pick pick) {
    Plane plane{static_cast<int>(rows), static_cast<int>(cols)};
    plane.entries.reserve(rows * cols);
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < cols; ++j) plane.entries.push_back(pick(i, j));
    }
    if (std::ranges::count(plane.entries, kZero) == rows * cols) plane.entries = {};
    return plane;
  }

  [[nodiscard]] int size() const { return rows * cols; }
  [[nodiscard]] bool is_zero() const { return entries.empty(); }
  Entry operator[](int number) const { return is_zero() ? kZero : entries[number]; }
  Entry operator()(Index i, Index j) const { return (*this)[static_cast<int>(i * cols + j)]; }
  [[nodiscard]] Plane as_row() const { return {1, size(), entries}; }
  [[nodiscard]] Plane as_column() const { return {size(), 1, entries}; }
  [[nodiscard]] Plane transposed() const {
    return of(cols, rows, [&](int i, int j) { return (*this)(j, i); });
  }
};

class Builder {
 public:
  Builder() {
    constant(1, 1, [](int) { return 0.0; });
  }

  /// Consecutive entries, for an instruction to write.
  Plane block(Index rows, Index cols);
  Plane constant(Index rows, Index cols, FunctionRef<double(int)> value);
  /// One that keeps its value from tile to tile.
  Plane accumulator(Index rows, Index cols);
  /// The same entry throughout.
  Plane number(double value, Index rows, Index cols);

  /// It runs for each tile if it must, or if it reads anything that does.
  void emit(Instruction instruction, std::span<const Plane> written, std::span<const Plane> read,
            bool for_each_tile = false);
  int keep(KernelCall call);

  /// None unless every entry is a constant.
  [[nodiscard]] std::optional<std::vector<double>> values_of(const Plane& x) const;
  /// Whether it is the same for every item.
  [[nodiscard]] bool is_shared(const Plane& x) const;
  /// Whether entry (i, j) is i row steps and j column steps on, in one block.
  [[nodiscard]] std::optional<Placed> placed(const Plane& x) const;

  /// Drops what nothing needs, and gives the blocks places, which later ones use again.
  TilePlan finish() &&;

 private:
  struct Block {
    Entry first;
    Index size;
    bool is_shared = true, is_kept = false;
    Index last_read = -1, place = -1;
  };

  [[nodiscard]] std::span<Index> entries_of(const Instruction& instruction);
  void narrow(Instruction& map, const std::vector<bool>& needed);
  void drop_idle_work();
  void place_blocks();

  TilePlan plan_;
  std::vector<Block> blocks_;
  std::vector<int> block_of_;  // by entry
  std::vector<Instruction> shared_, for_each_tile_;
  std::map<double, Entry> numbers_;
  std::unordered_map<Entry, double> known_;
};

}  // namespace lanewise
