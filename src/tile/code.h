// A lowered graph, fitted to one back end: as machine code if it can be, or else interpreted.
#pragma once

#include "backends/cpu/codegen/generate.h"
#include "core/tiles.h"
#include "lower/lower.h"

namespace lanewise {

class TileCode {
 public:
  TileCode(Lowered from, const TiledBackend& host);

  /// Runs segment number k on a tile. `frame` has `frame_bytes()`. `ahead` has the address of the
  /// next tile's items for each of `streams`.
  void run(std::size_t k, const Entries& tile, std::byte* frame,
           std::span<const std::byte*> ahead) const;

  [[nodiscard]] bool is_machine_code() const { return machine_.has_value(); }
  [[nodiscard]] Index frame_bytes() const;
  [[nodiscard]] Index items() const { return bytes / size_of(lowered.program.real); }

  /// An argument or an output that is worth prefetching, by its place among them all.
  struct Stream {
    int operand;
    Index words;
  };

  const Lowered lowered;
  const TiledBackend& backend;
  const TileKernels& kernels;
  const std::vector<ssa::Segment> segments;
  Index bytes = 0, stride = 0;  ///< of an entry, as in `Entries`
  Index cost = 1;               ///< roughly, in instructions for each vector of items
  std::vector<Stream> streams;

 private:
  void generate(cpu::Emitter& emitter);

  std::optional<cpu::MachineCode> machine_;
  Index pass_bytes_ = 0;       // of each entry, that machine code covers at once
  bool keeps_frames_ = false;  // each pass has its own, since calls come between its segments
  ssa::ValuePlaces values_;    // for the interpreter
};

}  // namespace lanewise
