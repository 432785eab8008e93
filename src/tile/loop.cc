#include "tile/loop.h"

#include <bit>
#include <numeric>

#include "core/pool.h"

namespace lanewise {
namespace {

/// The words of an entry. Generated code writes them as vectors, behind the compiler's back.
template <class Word>
Word* words_of(std::byte* entry) {
  return reinterpret_cast<Word*>(entry);
}

/// Lists the lanes from `first` to `end` whose bit is as wanted, in `lanes`.
std::span<const std::int32_t> lanes_with(bool wanted, std::span<const std::uint64_t> bits,
                                         Index first, Index end, std::int32_t* lanes) {
  constexpr std::uint64_t kAll = ~std::uint64_t{0};
  std::int32_t* next = lanes;
  for (Index start = first / 64 * 64; start < end; start += 64) {
    std::uint64_t word = wanted ? bits[start / 64] : ~bits[start / 64];
    word &=
        kAll << std::max<Index>(first - start, 0) & kAll >> std::max<Index>(start + 64 - end, 0);
    for (; word != 0; word &= word - 1)
      *next++ = static_cast<std::int32_t>(start + std::countr_zero(word));
  }
  return {lanes, next};
}

}  // namespace

std::function<void(Index)> loop_call(const Workspace& outer, const LoweredLoop& loop,
                                     const TileCode& body) {
  std::vector<std::uint64_t> bits(outer.items() / 64 + 1);
  return [&, bits, own = std::shared_ptr<TileLoop>()](Index items) mutable {
    if (!loop.compacts() || body.kernels.pack_bits(outer.entries_of(loop.given[0].outer).first,
                                                   items, bits.data()) > 0) {
      if (!own) own = std::make_shared<TileLoop>(outer, loop, body);
      return own->run(items);
    }
    for (const auto [to, carry] : loop.kept) {
      const auto from = std::ranges::find(loop.given, carry, &LoweredLoop::Link::inner);
      body.kernels.copy(outer.entries_of(to), outer.entries_of(from->outer), outer.array(to).size);
    }
  };
}

TileLoop::TileLoop(const Workspace& outer, const LoweredLoop& loop, const TileCode& body)
    : outer_(outer),
      loop_(loop),
      code_(body),
      inner_(body),
      word_(size_of(body.lowered.program.real)),
      given_(linked(loop.given)),
      kept_(linked(loop.kept)),
      sliced_(linked(loop.sliced)),
      stacked_(linked(loop.stacked)),
      goes_on_(body.items() / 64 + 1),
      origins_(body.items()),
      holes_(body.items()),
      fillers_(body.items()) {
  for (const Link& link : given_) state_ += link.size;
  inner_.compute(true, body.items());
}

std::vector<TileLoop::Link> TileLoop::linked(std::span<const LoweredLoop::Link> links) const {
  std::vector<Link> found;
  for (const auto [outer, inner] : links) {
    found.push_back({outer_.entries_of(outer), inner_.entries_of(inner), inner_.array(inner).size,
                     outer_.array(outer).size});
  }
  return found;
}

/// Moves slice `trip`, for the outer tile's items from `first`.
void TileLoop::copy(const Link& link, bool enters, Index trip, Index first, Index items) const {
  const Index start = trip * link.size;
  const Index bytes = items * word_;
  const Entries outer{link.outer[start] + first * word_, bytes, link.outer.stride};
  const Entries inner{link.inner.first, bytes, link.inner.stride};
  code_.kernels.copy(enters ? inner : outer, enters ? outer : inner,
                     std::min(link.size, link.outer_size - start));
}

template <class Word>
Index TileLoop::trips_for(Index first, Index items) const {
  if (loop_.count < 0) return loop_.form.length;
  const Entries counts = outer_.entries_of(loop_.count);
  Index most = 0;
  for (Index lane = first; lane < first + items; ++lane) {
    std::uint64_t count = words_of<Word>(counts[0])[lane];
    if (sizeof(Word) == 4) count |= std::uint64_t{words_of<Word>(counts[1])[lane]} << 32U;
    most = std::max(most, static_cast<Index>(count));
  }
  return std::min(most, loop_.form.length);
}

/// The upper word, if there is one, is always 0.
template <class Word>
void TileLoop::set_trip(Index trip, Index items) const {
  std::fill_n(words_of<Word>(inner_.entries_of(loop_.trip).first), items, static_cast<Word>(trip));
}

/// Moves the items that go on to the first lanes. Each changes places with one that has stopped.
template <class Word>
void TileLoop::compact(Index running, Index active) {
  const auto holes = lanes_with(false, goes_on_, 0, active, holes_.data());
  const auto fillers = lanes_with(true, goes_on_, active, running, fillers_.data());
  const auto exchange = [&](auto* lanes) {
    for (std::size_t k = 0; k < holes.size(); ++k) std::swap(lanes[holes[k]], lanes[fillers[k]]);
  };
  exchange(origins_.data());
  for (const Link& link : given_) {
    for (Index e = 0; e < link.size; ++e) exchange(words_of<Word>(link.inner[e]));
  }
}

template <class Word>
void TileLoop::run(Index first, Index items) {
  constexpr Index kBetweenPolls = 1'000'000;  // instructions
  constexpr Index kToMoveAWord = 4;
  const Index lanes = code_.kernels.vector_bytes / word_;
  const Index pass = code_.pass_bytes / word_;
  for (const Link& link : given_) copy(link, true, 0, first, items);

  const Index trips = trips_for<Word>(first, items);
  Index running = items;  // the items in the lanes beyond have stopped
  Index moved = 0;        // the first lanes, whose items may have come from others
  Index wasted = 0;       // instructions, since the last compaction
  for (Index made = 0; made < trips; ++made) {
    if (loop_.form.stops) {
      const Index active = code_.kernels.pack_bits(given_[0].inner.first, running, goes_on_.data());
      if (active == 0) break;
      // Compacting pays once as much has been wasted as its moves cost.
      const Index spare_passes = (running + pass - 1) / pass - (active + pass - 1) / pass;
      wasted += spare_passes * pass / lanes * code_.cost;
      if (loop_.compacts() && spare_passes > 0 &&
          wasted > kToMoveAWord * std::min(active, running - active) * state_) {
        if (running == items) {  // those that have stopped are still in their own lanes
          for (const Link& link : kept_) copy(link, false, 0, first, items);
          std::iota(origins_.begin(), origins_.end(), 0);
          moved = active;
        }
        compact<Word>(running, active);
        running = active, wasted = 0;
      }
    }
    const Index trip = loop_.form.reverse ? trips - 1 - made : made;
    if (loop_.trip >= 0) set_trip<Word>(trip, running);
    for (const Link& link : sliced_) copy(link, true, trip, first, items);
    inner_.compute(false, running);
    for (const Link& link : stacked_) copy(link, false, trip, first, items);
    unpolled_ += code_.cost * (running / lanes + 1);
    if (unpolled_ > kBetweenPolls) unpolled_ = 0, poll();
  }

  for (const Link& link : kept_) {
    if (moved == 0) copy(link, false, 0, first, items);
    for (Index e = 0; e < link.size && moved > 0; ++e) {
      Word* const to = words_of<Word>(link.outer[e]) + first;
      const Word* const from = words_of<Word>(link.inner[e]);
      for (Index lane = 0; lane < moved; ++lane) to[origins_[lane]] = from[lane];
    }
  }
}

void TileLoop::run(Index items) {
  // Spare lanes repeat the last item, and must go on doing so: a store may take it from them.
  const Index lanes = code_.kernels.vector_bytes / word_;
  items = (items + lanes - 1) / lanes * lanes;
  for (Index first = 0; first < items; first += code_.items()) {
    const Index own = std::min(code_.items(), items - first);
    word_ == sizeof(std::uint64_t) ? run<std::uint64_t>(first, own)
                                   : run<std::uint32_t>(first, own);
  }
}

}  // namespace lanewise
