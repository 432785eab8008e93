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

/// A loop that compacts needs so many passes for the last, which holds its slowest items, to count
/// for little. With the tiles around it, it should stay in L2.
constexpr Index kPassesToCompact = 32, kRoomAroundLoops = 512 << 10;
/// A long sequence leaves the caches at any width, so only this bounds the copies of its loop.
constexpr Index kMostBytesAroundLoops = 64 << 20;

Index cost_of(const TileCode& code) {
  constexpr double kForEachEntryOfACall = 30, kTripsToStop = 10, kMost = 1e12;
  const ssa::Program& program = code.lowered.program;
  const std::vector<double> trips = typical_trips(program);
  double cost = std::accumulate(trips.begin() + program.shared, trips.end(), 1.0);
  for (int call = 0; call < std::ssize(program.calls); ++call) {
    if (const auto body = code.bodies.find(call); body != code.bodies.end()) {
      const Loop& form = code.lowered.loops.at(call)->form;
      cost += std::min(form.stops ? kTripsToStop : kMost, static_cast<double>(form.length)) *
              static_cast<double>(body->second->cost);
      continue;
    }
    for (const std::int32_t array : program.calls[call].inputs)
      cost += kForEachEntryOfACall * static_cast<double>(program.arrays[array].size);
  }
  return static_cast<Index>(std::min(cost, kMost));
}

}  // namespace

TileCode::TileCode(const std::shared_ptr<const Graph>& graph, LoweringOptions options,
                   const TiledBackend& host)
    : kernels(*host.tile_kernels(graph->real)), backend(host) {
  options.is_careful = options.is_careful || !kernels.has_fma;
  options.estimates_roots = kernels.estimates_roots;
  if (const auto own = cpu::make_emitter(host.name(), graph->real)) {
    take(lower(graph, options), 0);
    generate(*own, 0, false);
    if (machine) return;
  }
  std::ranges::replace(options.layouts, OperandLayout::dense, OperandLayout::strided);
  take(lower(graph, options), 0);
  interpret();
}

TileCode::TileCode(const LoweredLoop& loop, const TileCode& outer, Index entries_around)
    : kernels(outer.kernels), backend(outer.backend) {
  if (const auto own = cpu::make_emitter(backend.name(), loop.body.program.real)) {
    take(loop.body, entries_around);
    generate(*own, entries_around, loop.compacts());
    if (machine) return;
  }
  take(loop.body, entries_around);
  interpret();
}

void TileCode::take(Lowered program, Index entries_around) {
  lowered = std::move(program);
  segments = segments_of(lowered.program);
  has_calls = std::ranges::any_of(segments, [](const ssa::Segment& x) { return x.call >= 0; });
  for (const ssa::Segment& segment : segments) {
    if (const auto loop = lowered.loops.find(segment.call); loop != lowered.loops.end())
      bodies[segment.call] = std::make_shared<const TileCode>(
          *loop->second, *this, entries_around + lowered.program.entries);
  }
  cost = cost_of(*this);
}

void TileCode::interpret() {
  values = place_values(lowered.program);
  const bool is_small =
      kWidestWithCalls * (lowered.program.entries + values.count) <= kRoomWithCalls;
  pass_bytes = stride = bytes = is_small ? kWidestWithCalls : kLine;
}

void TileCode::generate(cpu::Emitter& emitter, Index entries_around, bool compacts) {
  ssa::Program& program = lowered.program;
  const Index most_copies =
      bodies.empty() ? kMostBytesAroundLoops / (entries_around * kernels.vector_bytes + 1) : 1;
  const auto copies = static_cast<int>(
      std::clamp<Index>(most_copies, 1, cpu::best_copies(program, emitter.machine)));
  program = cpu::scheduled(std::move(program), copies, emitter.machine);
  segments = segments_of(program);
  pass_bytes = copies * kernels.vector_bytes;
  cpu::Layout layout;
  const bool calls_kernels = std::ranges::any_of(
      segments, [&](const ssa::Segment& x) { return x.call >= 0 && !bodies.contains(x.call); });
  const Index widest = calls_kernels ? kWidestWithCalls
                       : compacts    ? kPassesToCompact * pass_bytes
                                     : kWidest;
  const Index room = calls_kernels ? kRoomWithCalls : compacts ? kRoomAroundLoops : kRoom;
  bytes = pass_bytes;
  while (bytes < widest && 2 * bytes * program.entries <= room &&
         2 * bytes * entries_around <= kRoomAroundLoops)
    bytes *= 2;
  for (const auto& [call, body] : bodies) bytes = std::max(bytes, body->bytes);
  // With a stride of a power of two, a pass would use only some of the cache's sets.
  const Index padding = std::max(pass_bytes, kLine);
  layout.stride = stride =
      (calls_kernels ? bytes > padding : bytes > kWidestWithCalls && (has_calls || compacts))
          ? bytes + padding
          : bytes;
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
