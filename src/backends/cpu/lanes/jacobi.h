// Jacobi's cyclic sweeps, for orders up to 4.
#pragma once

#include "backends/cpu/lanes/rotations.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// The tiles take each rotation in turn, so that their square roots overlap.
template <int kOrder, class Jacobi>
HWY_INLINE void sweep_planes(std::span<Jacobi> tiles, bool with_vectors) {
  // At order 4 these come in pairs that share no row.
  constexpr int kPlanes[][2] = {{0, 1}, {2, 3}, {0, 2}, {1, 3}, {0, 3}, {1, 2}};
  repeat(Fixed<std::extent_v<decltype(kPlanes)>>(), [&](int plane) LANEWISE_LAMBDA {
    const int p = kPlanes[plane][0];
    const int q = kPlanes[plane][1];
    if (q >= kOrder) return;
    for (Jacobi& tile : tiles) tile.aim(p, q);
    for (Jacobi& tile : tiles) tile.turn(p, q, with_vectors);
  });
}

/// A `Jacobi` holds a tile. It must not change a lane that has converged.
template <class T, int kOrder, class Jacobi, class Operands>
HWY_INLINE void solve_by_sweeps(const Operands& operands, Index count, bool with_vectors) {
  constexpr int kMostSweeps = 30;  // convergence is quadratic, and takes about 5
  Jacobi storage[cutoffs::kJacobiStrands];
  const auto solve = [&](std::span<const Group> groups) LANEWISE_LAMBDA {
    const std::span tiles(storage, groups.size());
    for (std::size_t k = 0; k < tiles.size(); ++k) tiles[k].load(operands, groups[k]);
    for (int sweeps = 0; sweeps < kMostSweeps; ++sweeps) {
      sweep_planes<kOrder>(tiles, with_vectors);
      bool done = true;
      for (const Jacobi& tile : tiles) done = done && hn::AllTrue(Tag<T>(), tile.converged());
      if (Jacobi::kTakesOneSweep || done) break;
    }
    for (std::size_t k = 0; k < tiles.size(); ++k) tiles[k].store(operands, groups[k]);
  };
  for_each_braid<T, cutoffs::kJacobiStrands>(count, solve);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
