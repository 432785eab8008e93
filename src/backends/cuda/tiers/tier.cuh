// A tier holds one matrix, factors it and solves with it. Each step that can fail returns `info`.
// What it has computed is in the matrix's tile once `keep` is called.
#pragma once

#include "backends/cuda/device/lost_pivots.cuh"
#include "backends/cuda/device/packets.cuh"
#include "backends/cuda/device/steps.cuh"
#include "backends/cuda/device/substitution.cuh"
#include "backends/cuda/on_chip.h"

namespace lanewise::gpu {

/// The tiers whose factors stay in the tile. `Tier` adds the factorisations and `substitute`.
template <class T, class Team, class Tier, class Offset = int>
class InTile {
 public:
  using TileKind = OddTiles;

  /// The `info` of factors, found here or given.
  [[nodiscard]] __device__ int check(System system) const {
    if (system.unit_diagonal) return 0;
    return find_info(
        team_, pivots_.rows, system.form == Form::positive_definite ? Flaw::nan : Flaw::zero,
        [&](int k) {
          return system.zeroes_lost_pivot ? diagonal_unless_lost(a_, k, system.is_lu()) : a_(k, k);
        },
        [&](int k) { return system.form == Form::lu && !is_valid_pivot(pivots_(k), k, a_.rows); });
  }

  /// Every form is a lower triangle, then an upper one, or one of the two alone.
  __device__ __forceinline__ void solve(System system, Matrix<T> x) const {
    const auto [form, transposed, unit_diagonal, unused] = system;
    const bool is_lu = system.is_lu();
    if (is_lu && !transposed) swap_rows(team_, pivots_, false, x);
#pragma unroll 1
    for (int pass = form == Form::upper ? 1 : 0; pass < (form == Form::lower ? 1 : 2); ++pass) {
      const bool upper = pass == 1;
      Matrix<T> triangle = a_;
      if (is_lu ? transposed : upper && form != Form::upper) triangle = a_.transposed(!is_lu);
      static_cast<const Tier*>(this)->substitute(upper ? triangle.reversed() : triangle,
                                                 is_lu ? upper == transposed : unit_diagonal,
                                                 upper ? x.upside_down() : x);
    }
    if (is_lu && transposed) swap_rows(team_, pivots_, true, x);
  }

  __device__ void take_pivots() const {}
  __device__ void keep() const {}
  __device__ void keep_pivots(int first_row) const {
    if (first_row == 0) return;
    team_.sync();
    share(team_, 0, pivots_.rows, [&](int k) { pivots_(k) += first_row; });
  }
  __device__ void keep_lower() const {
    share_entries(team_, a_.rows, a_.cols, [&](int i, int j) {
      if (j > i) a_(i, j) = T{};
    });
  }

 private:
  friend Tier;

  __device__ InTile(Team& team, Matrix<T, Offset> a, Matrix<int, Offset> pivots)
      : team_(team), a_(a), pivots_(pivots) {}

  Team& team_;
  Matrix<T, Offset> a_;
  Matrix<int, Offset> pivots_;
};

}  // namespace lanewise::gpu
