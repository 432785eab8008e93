// A chunk of a TriangularTask, in tiles or one large matrix at a time.
#pragma once

#include "backends/cpu/schur_storage.h"
#include "small/schur/triangular.h"

LANEWISE_BEGIN_SMALL

/// `load(from, first, tile)` and `store(tile, to, first)` move the `lanes` matrices from `first`.
template <class T, class Load, class Store>
LANEWISE_INLINE void solve_triangular_chunk(const TriangularTask& task, const cpu::Chunk& chunk,
                                            Index lanes, Load load, Store store) {
  const auto x = chunk.of<T>(task.x);
  const auto m = static_cast<int>(x.rows), n = static_cast<int>(x.cols);
  const Index down = m | 1, across = n | 1;  // an even stride would map a column to few cache sets
  const Scratch<Pack<T>> memory((m + n) * down + (m + (task.s ? n : 0)) * across);
  const Tile<T> t{memory.data(), down};
  const Tile<T> own{t.from(m + n, 0).data, across};
  SoleThread team{.polls = m + n > 128};
  Triangular<SoleThread, T> solver{team, m, n, t, own.from(m, 0), own, t.from(m, 0)};
  const cpu::Reporter reporter(task.status, chunk);
  for (Index first = 0; first < chunk.count; first += lanes) {
    load(chunk.of<T>(task.t), first, t);
    if (task.s) load(chunk.of<T>(task.s), first, solver.s), load(chunk.of<T>(task.c), first, own);
    const Vec<T> failed = hn::IfThenZeroElse(solver.run(task.goal, task.must_be_real), reals<T>(1));
    store(own, x, first);
    for (Index lane = 0; lane < std::min(lanes, chunk.count - first); ++lane)
      reporter.report(first + lane, in_lane<T>(failed, static_cast<int>(lane)) != 0 ? 1 : 0, x);
  }
}

LANEWISE_END_SMALL
