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
  /// Each pass has a frame of its own only if calls of kernels come between its segments.
  bool has_calls = false;
  ssa::ValuePlaces values;  ///< for the interpreter

 private:
  void take(Lowered program);
  void generate(cpu::Emitter& emitter);
};

}  // namespace lanewise
