// What small/schur needs on a GPU. It is included before that.
#pragma once

#include "backends/cuda/kernels/decompose.cuh"

#define LANEWISE_PLAIN on_device
#define LANEWISE_PLAIN_FUSES true
#define LANEWISE_INLINE __device__ inline
#include "small/schur/space.h"

namespace lanewise::gpu {

/// A team as small/schur takes one.
template <class Team>
struct SchurTeam {
  static constexpr int kBlock = 1;

  Team& team;

  template <class Visit>
  __device__ void share(int first, int end, Visit visit) const {
    gpu::share(team, first, end, visit);
  }
  template <class Visit>
  __device__ void share_blocks(int first, int end, Visit visit) const {
    share(first, end, [&](int i) { visit(i, on_device::Fixed<1>()); });
  }
  __device__ void sync() const { team.sync(); }
  [[nodiscard]] __device__ bool leads() const { return team.rank() == 0; }
  /// The threads of a block all hold the same.
  [[nodiscard]] __device__ bool any(bool holds) const {
    return std::same_as<Team, Lanes> ? team.any_in_step(holds) : holds;
  }
  __device__ static void poll() {}
};

/// A region is column-major and a tile row-major, so each holds the transpose of its tile.
template <class Entry, class Stored>
__device__ on_device::Tile<Entry> tile_of(Matrix<Stored> x) {
  return {x.rows > 0 ? reinterpret_cast<on_device::Pack<Entry>*>(x.data) : nullptr, x.col_stride};
}

}  // namespace lanewise::gpu
