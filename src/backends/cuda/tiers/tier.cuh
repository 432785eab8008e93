// A tier holds one matrix, factors it and solves with it. Each step that can fail returns `info`.
// What it has computed is in the matrix's tile once `keep` is called.
#pragma once

#include "backends/cuda/device/lost_pivots.cuh"
#include "backends/cuda/device/packets.cuh"
#include "backends/cuda/device/steps.cuh"
#include "backends/cuda/device/substitution.cuh"
#include "backends/cuda/families/plan.h"

namespace lanewise::gpu {

/// The tiers whose factors stay in the tile. `Tier` adds the factorisations and `substitute`.
template <class T, class Team, class Tier, class Offset = int>
class InTile {
 public:
  using TileKind = OddTiles;

  /// The `info` of factors, found here or given.
  [[nodiscard]] __device__ __forceinline__ int check(System system) const {
    if (system.unit_diagonal) return 0;
    return find_info(
        team_, pivots_.rows, system.form == Form::positive_definite ? Flaw::nan : Flaw::zero,
        [&](int k) {
          if (!system.zeroes_lost_pivot) return a_(k, k);
          const int bound = kUnrolls ? std::min(k | (team_.size() - 1), pivots_.rows - 1) : 0;
          return diagonal_unless_lost(a_, k, system.is_lu(), bound);
        },
        [&](int k) { return system.form == Form::lu && !is_valid_pivot(pivots_(k), k, a_.rows); });
  }

  /// Every form is a lower triangle, then an upper one, or one of the two alone.
  __device__ __forceinline__ void solve(System system, Matrix<T> x) const {
    const Form form = system.form;
    const bool is_lu = system.is_lu();
    const Tier& tier = *static_cast<const Tier*>(this);
    if (is_lu && !system.transposed) tier.permute(form, x);
    const auto substitute = [&](bool upper) {
      Matrix<T> triangle = a_;
      if (is_lu ? system.transposed : upper && system.form != Form::upper)
        triangle = a_.transposed(!is_lu);
      tier.substitute(upper ? triangle.reversed() : triangle,
                      is_lu ? upper == system.transposed : system.unit_diagonal,
                      upper ? x.upside_down() : x);
    };
    if constexpr (kUnrolls) {
      if (form != Form::upper) substitute(false);
      if (form != Form::lower) substitute(true);
    } else {  // one copy of the code
#pragma unroll 1
      for (int pass = form == Form::upper ? 1 : 0; pass < (form == Form::lower ? 1 : 2); ++pass)
        substitute(pass == 1);
    }
    if (is_lu && system.transposed) swap_rows(team_, pivots_, true, x);
  }

  /// x = pᵀ x.
  __device__ void permute(Form /*form*/, Matrix<T> x) const { swap_rows(team_, pivots_, false, x); }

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
  static constexpr bool kUnrolls = std::same_as<Team, ExactLanes>;

  __device__ InTile(Team& team, Matrix<T, Offset> a, Matrix<int, Offset> pivots)
      : team_(team), a_(a), pivots_(pivots) {}

  Team& team_;
  Matrix<T, Offset> a_;
  Matrix<int, Offset> pivots_;
};

}  // namespace lanewise::gpu
