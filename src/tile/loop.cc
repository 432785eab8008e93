#include "tile/loop.h"

#include <cstring>
#include <numeric>

#include "core/pool.h"

namespace lanewise {
namespace {

/// The words of an entry. Generated code writes them as vectors, behind the compiler's back.
template <class Word>
Word* words_of(std::byte* entry) {
  return reinterpret_cast<Word*>(entry);
}

}  // namespace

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
      origins_(body.items()),
      holes_(body.items() + 1),
      fillers_(body.items() + 1) {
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
void TileLoop::compact(Index items, Index active) {
  const Word* const goes_on = words_of<Word>(given_[0].inner.first);
  Index swaps = 0;
  for (Index lane = 0; lane < active; ++lane) {
    holes_[swaps] = static_cast<std::int32_t>(lane);
    swaps += goes_on[lane] == 0 ? 1 : 0;
  }
  for (Index lane = active, found = 0; lane < items; ++lane) {
    fillers_[found] = static_cast<std::int32_t>(lane);
    found += goes_on[lane] != 0 ? 1 : 0;
  }
  const auto exchange = [&](auto* lanes) {
    for (Index k = 0; k < swaps; ++k) std::swap(lanes[holes_[k]], lanes[fillers_[k]]);
  };
  exchange(origins_.data());
  for (const Link& link : given_) {
    for (Index e = 0; e < link.size; ++e) exchange(words_of<Word>(link.inner[e]));
  }
}

template <class Word>
void TileLoop::run(Index first, Index items) {
  constexpr Index kBetweenPolls = 1'000'000;
  const Index lanes = code_.kernels.vector_bytes / word_;
  const Index pass = code_.pass_bytes / word_;
  const Index padded = (items + lanes - 1) / lanes * lanes;
  for (const Link& link : given_) copy(link, true, 0, first, padded);

  const Index trips = trips_for<Word>(first, items);
  Index running = items;  // the items in the lanes beyond have stopped
  Index wasted = 0;       // instructions, since the last compaction
  for (Index made = 0; made < trips; ++made) {
    if (loop_.form.stops) {
      const Index active = code_.kernels.count_true({given_[0].inner.first, running * word_, 0});
      if (active == 0) break;
      // Compacting pays once about as much has been wasted as it costs.
      const Index spare_passes = (running + pass - 1) / pass - (active + pass - 1) / pass;
      wasted += spare_passes * pass / lanes * code_.cost;
      if (loop_.compacts() && spare_passes > 0 &&
          wasted > 2 * running + (running - active) * state_) {
        if (running == items) std::iota(origins_.begin(), origins_.begin() + items, 0);
        compact<Word>(std::exchange(running, active), active);
        wasted = 0;
      }
    }
    const Index trip = loop_.form.reverse ? trips - 1 - made : made;
    if (loop_.trip >= 0) set_trip<Word>(trip, running);
    for (const Link& link : sliced_) copy(link, true, trip, first, padded);
    inner_.compute(false, running);
    for (const Link& link : stacked_) copy(link, false, trip, first, padded);
    if ((unpolled_ += code_.cost * (running / lanes + 1)) > kBetweenPolls) unpolled_ = 0, poll();
  }

  for (const Link& link : kept_) {
    if (running == items) copy(link, false, 0, first, padded);
    for (Index e = 0; e < link.size && running < items; ++e) {
      Word* const to = words_of<Word>(link.outer[e]) + first;
      const Word* const from = words_of<Word>(link.inner[e]);
      for (Index lane = 0; lane < items; ++lane) to[origins_[lane]] = from[lane];
    }
  }
}

void TileLoop::run(Index items) {
  for (Index first = 0; first < items; first += code_.items()) {
    const Index own = std::min(code_.items(), items - first);
    word_ == sizeof(std::uint64_t) ? run<std::uint64_t>(first, own)
                                   : run<std::uint32_t>(first, own);
  }
}

}  // namespace lanewise
