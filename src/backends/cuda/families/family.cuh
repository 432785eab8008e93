// What the kernels for matrices that fit on chip have in common. A block loads a box of matrices
// into shared memory, each team takes one through its family's steps, and the block stores the
// results.
#pragma once

#include "backends/cuda/device/exact.cuh"
#include "backends/cuda/tiers/tier.cuh"

namespace lanewise::gpu {

/// A family adds `work(item)`, and says where it differs from these.
struct Family {
  static constexpr bool kReadsB = true, kReadsPivots = false;
  static constexpr bool kWritesMatrix = true, kWritesPivots = false;
  /// In place, in the tiers that can.
  static constexpr bool kInverts = false;
};

/// One matrix of a box. The teams of lanes past the last one work on whatever their tiles hold.
template <class T, class Tier>
struct Item {
  const OnChipArguments& job;
  typename Tier::Team& team;
  Matrix<T> a;
  Matrix<T> x;  ///< the result: `a` itself, unless there are columns to solve for
  Matrix<int> integers;
  T* scratch;
  Index position;
  bool speaks;  ///< for the matrix, as one thread does

  [[nodiscard]] __device__ Tier hold() const { return Tier(team, a, integers, scratch); }

  /// Reports `info`, and spoils the result if that is a failure.
  __device__ __forceinline__ void conclude(int info, bool failed) const {
    if (failed) {
      share_entries(team, x.rows, x.cols, [&](int i, int j) { x(i, j) = not_a_number<T>(); });
    }
    if (speaks) report(job.status, position, info, failed);
  }
};

template <class F, class Tier>
inline constexpr bool kInvertsInPlace = F::kInverts && Tier::kInverts;

template <class F, class Tier>
struct OnChip : OnChipArguments {
  using T = typename Tier::Scalar;
  using Team = typename Tier::Team;

  __device__ __forceinline__ void specialise(const Plan& known) {
    static_cast<Plan&>(*this) = known;
    fix(a, a_layout), fix(b, b_layout), fix(pivots, pivots_layout), fix(result, result_layout);
    fix(tiling, frame);
    if (!is_step) first_row = 0;
  }

  __device__ __forceinline__ void operator()() const {
    using Kind = typename Tier::TileKind;
    const int m = rows;
    const int n = cols;
    const bool solves = F::kWritesMatrix && !kInvertsInPlace<F, Tier> && has_x;
    const Box x_box = Box::of(tiling);
    const Box a_box = x_box.with(0, 0, m, n);
    const Box pivot_box = x_box.with(0, 0, std::min(m, n), 1);

    load_tiles<T, Kind>(a, a_box, a_tiles);
    if (solves && F::kReadsB && b.data != nullptr) {
      load_tiles<T, Kind>(b, x_box, x_tiles);
    } else if (solves) {
      load<T>(b, x_box, x_tiles, {.diagonal = CopyTask::Diagonal::one});
    }
    if (F::kReadsPivots && pivots.data != nullptr)
      load_tiles<int, Kind>(pivots, pivot_box, integers);
    finish_copies();

    Team team = own_team();
#pragma unroll 1
    for (int first = 0; first < x_box.group; first += team.teams()) {
      const int slot = first + team.index();
      // Lanes keep in step, and a shuffle that some might skip would be compiled twice.
      if (std::same_as<Team, OneThread> && slot >= x_box.count) break;
      const Matrix<T> matrix = tile<T>(a_tiles, slot, m, n);
      F::work(Item<T, Tier>{
          *this, team, matrix, solves ? tile<T>(x_tiles, slot, m, x_box.cols) : matrix,
          tile<int>(integers, slot, std::min(m, n), 1),
          shared_at<T>(scratch.offset) + slot * scratch.stride, x_box.first + slot,
          team.rank() == 0 && slot < x_box.count && x_box.col == 0});
    }

    if (!F::kWritesMatrix || goal == Goal::rcond) return;
    sync_block();
    store_tiles<T, Kind>(solves ? Tiles(x_tiles) : Tiles(a_tiles), result,
                         x_box.with(0, x_box.col, m, solves ? x_box.cols : n));
    if (F::kWritesPivots && !solves) store_tiles<int, Kind>(integers, pivots, pivot_box);
  }

  [[nodiscard]] __device__ Team own_team() const {
    if constexpr (std::same_as<Team, ExactLanes>) {
      return Team(log_lanes);
    } else {
      return {};
    }
  }
};

}  // namespace lanewise::gpu
