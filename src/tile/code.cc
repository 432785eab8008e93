#include "tile/code.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/codegen/schedule.h"

namespace lanewise {
namespace {

constexpr Index kLine = 64;
/// A wide tile spreads the cost of starting one. These are the most bytes of an entry, and of all
/// entries, which should stay in L1. A call of kernels costs so much more that L2 will do.
constexpr Index kWidest = 1024, kRoom = 12 << 10;
constexpr Index kWidestWithCalls = 256, kRoomWithCalls = 128 << 10;

Index cost_of(const ssa::Program& program) {
  constexpr Index kForEachEntryOfACall = 30;
  const std::vector<double> trips = typical_trips(program);
  auto cost = static_cast<Index>(std::accumulate(trips.begin() + program.shared, trips.end(), 1.0));
  for (const ssa::Call& call : program.calls) {
    for (const std::int32_t array : call.inputs)
      cost += kForEachEntryOfACall * program.arrays[array].size;
  }
  return cost;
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
  ssa::Program& program = lowered.program;
  const int copies = cpu::best_copies(program, emitter.machine);
  program = cpu::scheduled(std::move(program), copies, emitter.machine);
  segments = segments_of(program);
  pass_bytes = copies * kernels.vector_bytes;
  cpu::Layout layout;
  const Index widest = has_calls ? kWidestWithCalls : kWidest;
  const Index room = has_calls ? kRoomWithCalls : kRoom;
  for (bytes = pass_bytes; bytes < widest && 2 * bytes * program.entries <= room;) bytes *= 2;
  // With a stride of a power of two, a pass would use only some of the cache's sets.
  const Index padding = std::max(pass_bytes, kLine);
  layout.stride = stride = has_calls && bytes > padding ? bytes + padding : bytes;
  // Addresses have 32 bits.
  if (program.entries * stride + std::ssize(program.instructions) * kernels.vector_bytes >=
      Index{1} << 31)
    return;

  constexpr Index kMostPrefetched = 1024;  // the hardware follows longer items by itself
  constexpr Index kLeastAhead = 2048;      // in bytes, to cover the memory's latency
  for (int operand = 0; operand < std::ssize(lowered.operands); ++operand) {
    const ssa::Array& array = program.arrays[lowered.operands[operand]];
    if (lowered.layouts[operand] != OperandLayout::dense || array.place < 0 ||
        array.size > kMostPrefetched)
      continue;
    const Index ahead =
        array.size * (array.role == ssa::Array::Role::streamed ? pass_bytes : bytes);
    layout.prefetched.push_back({operand, static_cast<int>(std::max(ahead, kLeastAhead) / kLine),
                                 static_cast<int>((array.size * pass_bytes + kLine - 1) / kLine)});
  }
  machine = cpu::generate(program, layout, emitter);
}

Index TileCode::frame_bytes() const {
  if (!machine) return values.count * bytes;
  return machine->frame_bytes * (has_calls ? bytes / pass_bytes : 1);
}

}  // namespace lanewise
