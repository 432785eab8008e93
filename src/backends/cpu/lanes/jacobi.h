// Jacobi's cyclic sweeps, for orders up to 4.
#pragma once

#include "backends/cpu/lanes/tile.h"
#include "small/jacobi.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// The tiles take each rotation in turn, so that their square roots overlap.
template <int kOrder, class Jacobi>
HWY_INLINE void sweep_planes(std::span<Jacobi> tiles, bool with_vectors) {
  for_each_plane(kOrder, [&](int p, int q) LANEWISE_LAMBDA {
    for (Jacobi& tile : tiles) tile.aim(p, q);
    for (Jacobi& tile : tiles) tile.turn(p, q, with_vectors);
  });
}

/// A `Jacobi` holds a tile. It must not change a lane that has converged.
template <class T, int kOrder, class Jacobi, class Operands>
HWY_INLINE void solve_by_sweeps(const Operands& operands, Index count, bool with_vectors) {
  Jacobi storage[cutoffs::kJacobiStrands];
  const auto solve = [&](std::span<const Group> groups) LANEWISE_LAMBDA {
    const std::span tiles(storage, groups.size());
    for (std::size_t k = 0; k < tiles.size(); ++k) tiles[k].load(operands, groups[k]);
    for (int sweeps = 0; sweeps < kMostSweeps; ++sweeps) {
      sweep_planes<kOrder>(tiles, with_vectors);
      bool done = true;
      for (Jacobi& tile : tiles) done = done && hn::AllTrue(Tag<T>(), tile.converged());
      if (Jacobi::kTakesOneSweep || done) break;
    }
    for (std::size_t k = 0; k < tiles.size(); ++k) tiles[k].store(operands, groups[k]);
  };
  for_each_braid<T, cutoffs::kJacobiStrands>(count, solve);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
