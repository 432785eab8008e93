#include "tile/code.h"

#include <algorithm>
#include <cstdlib>

namespace lanewise {
namespace {

using ssa::Opcode;

constexpr Index kLine = 64;
/// A wide tile spreads the cost of starting one. These are the most bytes of an entry, and of all
/// entries, which should stay in L1. A call of kernels costs so much more that L2 will do.
constexpr Index kWidest = 1024, kRoom = 12 << 10;
constexpr Index kWidestWithCalls = 256, kRoomWithCalls = 128 << 10;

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

TileCode::TileCode(const std::shared_ptr<const Graph>& graph, LoweringOptions options,
                   const TiledBackend& host)
    : kernels(*host.tile_kernels(graph->real)), backend(host) {
  options.is_careful = options.is_careful || !kernels.has_fma;
  options.estimates_roots = kernels.estimates_roots;
  if (const auto emitter = cpu::make_emitter(host.name(), graph->real)) {
    take(lower(graph, options));
    generate(*emitter);
    if (machine) return;
  }
  std::ranges::replace(options.layouts, OperandLayout::dense, OperandLayout::strided);
  take(lower(graph, options));
  values = place_values(lowered.program);
  const bool is_small =
      kWidestWithCalls * (lowered.program.entries + values.count) <= kRoomWithCalls;
  pass_bytes = stride = bytes = is_small ? kWidestWithCalls : kLine;
}

void TileCode::take(Lowered program) {
  lowered = std::move(program);
  segments = segments_of(lowered.program);
  cost = cost_of(lowered.program);
  has_calls = std::ranges::any_of(segments, [](const ssa::Segment& x) { return x.call >= 0; });
}

void TileCode::generate(cpu::Emitter& emitter) {
  const ssa::Program& program = lowered.program;
  cpu::Layout layout{.interleaved = cpu::best_interleaving(program, emitter.machine)};
  if (const char* w = std::getenv("LW_W")) layout.interleaved = std::atoi(w);
  pass_bytes = layout.interleaved * kernels.vector_bytes;
  const Index widest = has_calls ? kWidestWithCalls : kWidest;
  const Index room = has_calls ? kRoomWithCalls : kRoom;
  for (bytes = pass_bytes; bytes < widest && 2 * bytes * program.entries <= room;) bytes *= 2;
  // With a stride of a power of two, a pass would use only some of the cache's sets.
  const Index padding = std::max(pass_bytes, kLine);
  layout.stride = stride = has_calls && bytes > padding ? bytes + padding : bytes;
  // Addresses have 32 bits.
  if (program.entries * stride + std::ssize(program.instructions) * pass_bytes >= Index{1} << 31)
    return;

  constexpr Index kMostPrefetched = 1024;  // the hardware follows longer items by itself
  const Index kLeastAhead = getenv("LW_AHEAD") ? atoi(getenv("LW_AHEAD"))
                                               : 2048;  // in bytes, to cover the memory's latency
  for (int operand = 0; operand < std::ssize(lowered.operands); ++operand) {
    const ssa::Array& array = program.arrays[lowered.operands[operand]];
    if (lowered.layouts[operand] != OperandLayout::dense || array.place < 0 ||
        array.size > kMostPrefetched || getenv("LW_NOPF"))
      continue;
    const Index ahead =
        array.size * (array.role == ssa::Array::Role::streamed ? pass_bytes : bytes);
    layout.prefetched.push_back({operand, static_cast<int>(std::max(ahead, kLeastAhead) / kLine),
                                 static_cast<int>((array.size * pass_bytes + kLine - 1) / kLine)});
  }
  machine = cpu::generate(program, layout, emitter);
  if (std::getenv("LW_SAY"))
    fprintf(
        stderr,
        "instr %zu shared %d cost %ld W %d bytes %ld entries %ld frame %ld code %zu calls %zu\n",
        program.instructions.size(), program.shared, cost, layout.interleaved, bytes,
        program.entries, machine->frame_bytes, emitter.code().size(), segments.size());
  if (const char* f = std::getenv("LW_DUMP")) {
    FILE* o = fopen(f, "wb");
    fwrite(emitter.code().data(), 1, emitter.code().size(), o);
    fclose(o);
  }
}

Index TileCode::frame_bytes() const {
  if (!machine) return values.count * bytes;
  return machine->frame_bytes * (has_calls ? bytes / pass_bytes : 1);
}

}  // namespace lanewise
