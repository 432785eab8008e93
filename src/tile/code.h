// A graph, lowered and fitted to one back end: as machine code if it can be, or else interpreted.
#pragma once

#include "backends/cpu/codegen/generate.h"
#include "core/tiles.h"
#include "lower/lower.h"

namespace lanewise {

class TileCode {
 public:
  TileCode(const std::shared_ptr<const Graph>& graph, LoweringOptions options,
           const TiledBackend& host);
  /// For a loop's body. The tiles around its own have so many entries, and as many items.
  TileCode(const LoweredLoop& loop, const TileCode& outer, Index entries_around);

  [[nodiscard]] Index items() const { return bytes / size_of(lowered.program.real); }
  [[nodiscard]] Index frame_bytes() const;

  const TileKernels& kernels;
  const TiledBackend& backend;
  Lowered lowered;
  std::vector<ssa::Segment> segments;
  Index bytes = 0, stride = 0;  ///< of an entry, as in `Entries`
  Index cost = 1;               ///< roughly, in instructions for each vector of items

  /// Machine code covers a tile in passes, of so many bytes of each entry.
  std::optional<cpu::MachineCode> machine;
  Index pass_bytes = 0;
  /// Each pass has a frame of its own only if calls come between its segments.
  bool has_calls = false;
  ssa::ValuePlaces values;                                ///< for the interpreter
  std::map<int, std::shared_ptr<const TileCode>> bodies;  ///< of the loops, by call

 private:
  void take(Lowered program, Index entries_around);
  void generate(cpu::Emitter& emitter, Index entries_around, bool compacts);
  void interpret();
};

}  // namespace lanewise
