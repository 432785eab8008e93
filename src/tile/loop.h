// Runs a loop for the items of a tile. The body has a tile of its own.
#pragma once

#include "tile/workspace.h"

namespace lanewise {

/// What runs a loop on the first items of the outer tile. Until an item makes a trip it only passes
/// the carries on, so that a rare side of a `cond` takes no memory.
std::function<void(Index)> loop_call(const Workspace& outer, const LoweredLoop& loop,
                                     const TileCode& body);

class TileLoop {
 public:
  TileLoop(const Workspace& outer, const LoweredLoop& loop, const TileCode& body);

  /// On the vectors that hold the first `items` lanes of the outer tile.
  void run(Index items);

 private:
  /// Consecutive entries of each tile.
  struct Link {
    Entries outer, inner;
    Index size, outer_size;
  };

  [[nodiscard]] std::vector<Link> linked(std::span<const LoweredLoop::Link> links) const;
  template <class Word>
  void run(Index first, Index items);
  void copy(const Link& link, bool enters, Index trip, Index first, Index items) const;
  template <class Word>
  [[nodiscard]] Index trips_for(Index first, Index items) const;
  template <class Word>
  void set_trip(Index trip, Index items) const;
  template <class Word>
  void compact(Index running, Index active);

  const Workspace& outer_;
  const LoweredLoop& loop_;
  const TileCode& code_;
  Workspace inner_;
  Index word_;  // its bytes
  std::vector<Link> given_, kept_, sliced_, stacked_;
  Index state_ = 0;                     // the entries that are given
  std::vector<std::uint64_t> goes_on_;  // a bit for each lane
  /// The item in each lane, and the lanes that are to change places.
  std::vector<std::int32_t> origins_, holes_, fillers_;
  Index unpolled_ = 0;  // instructions
};

}  // namespace lanewise
