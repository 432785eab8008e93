// What stands for each value of a graph while it is lowered, and how its entries are read.
#pragma once

#include <functional>

#include "ir/graph.h"
#include "lower/builder.h"

namespace lanewise {

/// The words of an entry. The second is the imaginary part, or the upper half of a type twice as
/// wide as the program's, or else zero.
struct Entry {
  ssa::Id re = ssa::kZero, im = ssa::kZero;
};

/// The words of entries that have so many each, and the other way.
std::vector<ssa::Id> words_in_table(std::span<const Entry> table, int words_each);
std::vector<Entry> table_of_words(std::span<const ssa::Id> words, int words_each);

/// An index along each axis of `Extents`.
using Position = std::array<ssa::Offset, kMaxItemRank>;

/// That of an entry's number in row-major order.
Position position_of(Index entry, const Extents& shape);

/// A value is held in any of three ways:
/// - a table of each entry's words. Code is unrolled over it, and to rearrange it costs nothing.
/// - an array in memory, dense and in row-major order, over which code loops.
/// - deferred: an entry is computed where it is read, which fuses the step into its reader's loop.
class ValueTable {
 public:
  using Compute = std::function<Entry(const Step&, const Position&)>;

  ValueTable(const Graph& graph, ssa::Builder& builder, Compute compute)
      : builder_(builder),
        compute_(std::move(compute)),
        held_(graph.nodes.size()),
        depth_(builder.depth()) {}

  [[nodiscard]] int words_in(DType dtype) const {
    return size_of(dtype) > size_of(builder_.real()) ? 2 : 1;
  }

  void set_table(const Value& x, std::vector<Entry> entries);
  void set_array(const Value& x, std::int32_t array);
  /// Defers a step, unless its readers would repeat the work or too many are deferred under it.
  void set_step(const Step& step, bool is_unrolled, bool defers);
  /// Defers a step of a sweep, and computes each entry once.
  void set_swept(const Step& step);

  /// Whether code should be unrolled over its entries. An absent value's is.
  [[nodiscard]] bool is_unrolled(const Value& x) const;
  [[nodiscard]] const Step* deferred(const Value& x) const { return held_[x.id].deferred; }

  /// An axis of length 1 is broadcast, and an absent value is zero.
  Entry entry(const Value& x, Position at);
  /// The entry that a window shows.
  Entry entry(const Value& x, const Window& shown, const Position& at);
  std::vector<Entry> entries(const Value& x);
  /// Those of each entry in turn.
  std::vector<ssa::Id> words_of(const Value& x);

  std::int32_t array_of(const Value& x);
  /// From that array.
  Entry load(const Value& x, ssa::Offset entry);
  std::int32_t new_array(const ValueType& type);
  /// An array with the same entries, which may be overwritten: x's own if nothing else will read
  /// it.
  std::int32_t variable_from(const Value& x, const ValueType& type, bool is_last_reader);
  /// Stores `entry` of each position of a window in its place there.
  void fill(std::int32_t array, DType dtype, const Window& place, bool unrolls,
            FunctionRef<Entry(const Position&)> entry);
  void store(std::int32_t array, DType dtype, ssa::Offset entry, Entry x);

  /// Covers [0, length) with calls `body(first, count)`, all but the last of `block`.
  void for_blocks(Index length, Index block, bool unrolls,
                  FunctionRef<void(ssa::Offset, Index)> body);
  void for_each_position(const Extents& shape, bool unrolls,
                         FunctionRef<void(const Position&)> visit);

 private:
  struct Held {
    std::vector<Entry> table;  ///< of a deferred or streamed value, only what has been read
    std::int32_t array = -1, streamed = -1;
    const Step* deferred = nullptr;
    const Step* broadcast = nullptr;  ///< if that made it, so that a loop needs no array of it
    /// Of a step in a sweep: what has been read, by the two parts of its offset.
    std::optional<std::map<std::pair<Index, ssa::Id>, Entry>> swept;
    int steps = 0;           ///< that reading an entry would compute
    bool is_pinned = false;  ///< a deferred step may yet read it
  };

  ssa::Offset source_of(const Window& shown, const Position& at);

  ssa::Builder& builder_;
  Compute compute_;
  std::vector<Held> held_;  // by node
  int depth_;               // of the loops around the whole graph
  std::map<std::tuple<int, bool, bool>, std::int32_t>
      views_;  // the arrays of transposes and conjugates
};

/// Code is always unrolled over this many entries, and up to `kMostUnrolled` where it is cheap and
/// that keeps constants' zeros in view.
inline constexpr Index kAlwaysUnrolled = 64, kMostUnrolled = 576;

}  // namespace lanewise
