#include "tile/code.h"

#include <algorithm>
#include <cstdlib>

namespace lanewise {
namespace {

using ssa::Opcode;

constexpr Index kLine = 64;

Index cost_of(const ssa::Program& program) {
  constexpr Index kTypicalTrips = 4;  // of a loop that stops when it has converged
  constexpr Index kForEachEntryOfACall = 30;
  std::vector<Index> costs{1};  // of each loop that is open
  for (const ssa::Instruction& x : std::span(program.instructions).subspan(program.shared)) {
    ++costs.back();
    if (x.opcode == Opcode::loop) costs.push_back(0);
    if (x.opcode == Opcode::end) {
      const Index trips = x.operands[1] == ssa::kNone
                              ? program.instructions[x.operands[0]].immediate
                              : kTypicalTrips;
      costs[costs.size() - 2] += trips * costs.back();
      costs.pop_back();
    }
    if (x.opcode != Opcode::call) continue;
    for (const std::int32_t array : program.calls[x.immediate].inputs)
      costs.back() += kForEachEntryOfACall * program.arrays[array].size;
  }
  return costs.back();
}

}  // namespace

TileCode::TileCode(Lowered from, const TiledBackend& host)
    : lowered(std::move(from)),
      backend(host),
      kernels(*host.tile_kernels(lowered.program.real)),
      segments(segments_of(lowered.program)),
      cost(cost_of(lowered.program)),
      keeps_frames_(
          std::ranges::any_of(segments, [](const ssa::Segment& x) { return x.call >= 0; })) {
  if (const auto emitter = cpu::make_emitter(host.name(), lowered.program.real)) generate(*emitter);
  if (machine_) return;
  streams.clear();
  values_ = place_values(lowered.program);
  constexpr Index kTileBytes = 128 << 10;
  const Index entries = lowered.program.entries + values_.count;
  stride = bytes = std::max<Index>(256 * entries <= kTileBytes ? 256 : kLine, kernels.vector_bytes);
}

void TileCode::generate(cpu::Emitter& emitter) {
  const ssa::Program& program = lowered.program;
  cpu::Layout layout{.interleaved = cpu::best_interleaving(program, emitter.machine)};
  if (const char* w = std::getenv("LW_W")) layout.interleaved = std::atoi(w);
  pass_bytes_ = layout.interleaved * kernels.vector_bytes;

  // A wide tile spreads the cost of starting each transpose. It should stay in L1 for that, but a
  // call of kernels costs so much more that L2 will do.
  Index room = keeps_frames_ ? 128 << 10 : 16 << 10;
  if (const char* w = std::getenv("LW_ROOM")) room = std::atoi(w) << 10;
  for (bytes = pass_bytes_; bytes < 256 && 2 * bytes * program.entries <= room;) bytes *= 2;
  // With a stride of a power of two, a pass would use only some of the cache's sets.
  layout.stride = stride = bytes > std::max(pass_bytes_, kLine) && keeps_frames_
                               ? bytes + std::max(pass_bytes_, kLine)
                               : bytes;

  constexpr Index kMostPrefetched = 1024;  // the hardware follows longer items by itself
  int operand = 0;
  for (const auto* arrays : {&lowered.arguments, &lowered.outputs}) {
    for (const std::int32_t k : *arrays) {
      const ssa::Array& array = program.arrays[k];
      if (array.place >= 0 && !array.is_shared && array.size <= kMostPrefetched &&
          !std::getenv("LW_NOPF")) {
        streams.push_back({operand, array.size});
        layout.prefetched.push_back(
            static_cast<int>((array.size * pass_bytes_ + kLine - 1) / kLine));
      }
      ++operand;
    }
  }
  // Addresses have 32 bits.
  if ((program.entries + std::ssize(program.instructions)) * pass_bytes_ +
          program.entries * stride >=
      Index{1} << 31)
    return;
  machine_ = cpu::generate(program, layout, emitter);
  if (std::getenv("LW_SAY"))
    fprintf(
        stderr,
        "instr %zu shared %d cost %ld W %d bytes %ld entries %ld frame %ld code %zu calls %zu\n",
        program.instructions.size(), program.shared, cost, layout.interleaved, bytes,
        program.entries, machine_->frame_bytes, emitter.code().size(), segments.size());
  if (const char* f = std::getenv("LW_DUMP")) {
    FILE* o = fopen(f, "wb");
    fwrite(emitter.code().data(), 1, emitter.code().size(), o);
    fclose(o);
  }
}

Index TileCode::frame_bytes() const {
  if (!machine_) return values_.count * bytes;
  return machine_->frame_bytes * (keeps_frames_ ? bytes / pass_bytes_ : 1);
}

void TileCode::run(std::size_t k, const Entries& tile, std::byte* frame,
                   std::span<const std::byte*> ahead) const {
  if (!machine_)
    return kernels.interpret(lowered.program, segments[k], values_.places.data(), tile,
                             {frame, bytes, bytes});
  const auto* const constants = static_cast<const std::byte*>(machine_->constants.get());
  for (Index done = 0; done < bytes; done += pass_bytes_) {
    machine_->segments[k](tile.first + done, frame, constants, ahead.data());
    if (keeps_frames_) frame += machine_->frame_bytes;
    const Index moved = done + pass_bytes_ < bytes ? pass_bytes_ : -done;  // back, at the end
    for (std::size_t i = 0; i < ahead.size(); ++i) ahead[i] += moved * streams[i].words;
  }
}

}  // namespace lanewise
