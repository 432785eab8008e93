// What the kernels for matrices that fit on chip have in common. A block loads a box of matrices
// into shared memory, each team takes one through its family's steps, and the block stores the
// results.
#pragma once

#include <utility>

#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/tiers/block.cuh"
#include "backends/cuda/tiers/rows.cuh"
#include "backends/cuda/tiers/thread.cuh"

namespace lanewise::gpu {

/// A family adds `work(item)`, and says where it differs from these.
struct Family {
  static constexpr bool kReadsB = true, kReadsPivots = false;
  static constexpr bool kWritesMatrix = true, kWritesPivots = false;
  /// Rows in the registers of a whole block gain only a factorisation anything.
  static constexpr bool kFactors = true;
  /// In place, in all tiers but the block's.
  static constexpr bool kInverts = false;
};

/// One matrix of a box. The teams in step with the last one work on whatever their tiles hold.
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
  __device__ void conclude(int info, bool failed) const {
    if (failed) {
      share_entries(team, x.rows, x.cols, [&](int i, int j) { x(i, j) = not_a_number<T>(); });
    }
    if (speaks) report(job.status, position, info, failed);
  }
};

template <class F, class Tier>
inline constexpr bool kInvertsInPlace = F::kInverts && Tier::kTier != OnChipKernel::Tier::block;

template <class F, class T, class Tier>
struct OnChip : OnChipArguments {
  static constexpr int kResidentBlocks = Tier::kResidentBlocks;

  __device__ void operator()() const {
    using Kind = typename Tier::TileKind;
    using Team = typename Tier::Team;
    constexpr bool kIsFixed = Tier::kTier == OnChipKernel::Tier::thread;
    const int m = kIsFixed ? Tier::kOrder : rows;
    const int n = kIsFixed ? Tier::kOrder : cols;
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

    Team team;
    const int slots = round_up(x_box.count, int{Team::kInStep});
#pragma unroll 1
    for (int slot = team.index(); slot < slots; slot += team.teams()) {
      const Matrix<T> matrix = tile<T>(a_tiles, slot, m, n);
      F::work(Item<T, Tier>{
          *this, team, matrix, solves ? tile<T>(x_tiles, slot, m, x_box.cols) : matrix,
          tile<int>(integers, slot, std::min(m, n), 1),
          shared_at<T>(scratch.offset) + slot * scratch.stride, x_box.first + slot,
          team.rank() == 0 && slot < x_box.count && x_box.col == 0});
    }

    if (!F::kWritesMatrix || goal == Goal::rcond) return;
    sync_block();
    store_tiles<T, Kind>(solves ? x_tiles : a_tiles, result,
                         x_box.with(0, x_box.col, m, solves ? x_box.cols : n));
    if (F::kWritesPivots && !solves) store_tiles<int, Kind>(integers, pivots, pivot_box);
  }

  static OnChipKernel described() {
    return {Tier::kTier,
            Tier::kOrder,
            Tier::kLanes,
            Tier::kScratch,
            kInvertsInPlace<F, Tier>,
            [](const Launch& launch, const OnChipArguments& arguments) {
              start_kernel(launch, OnChip{arguments});
            }};
  }
};

/// The tiers that are compiled.
template <class F, class T>
struct Tiers {
  static constexpr int kThreadOrders = kIsComplex<T> ? 4 : 8;
  static constexpr std::array kRowOrders = {8, 16, 24, 32, 48, 64, 96, 128};
  /// As far as a row fits in 128 registers.
  static constexpr int kRowTiers = !F::kFactors || sizeof(T) == 16 ? 4 : sizeof(T) == 8 ? 6 : 8;

  template <int... kThread, int... kRows>
  static auto list(std::integer_sequence<int, kThread...> /*orders*/,
                   std::integer_sequence<int, kRows...> /*tiers*/) {
    return std::array{OnChip<F, T, ThreadTier<T, kThread + 1>>::described()...,
                      OnChip<F, T, RowTier<T, kRowOrders[kRows]>>::described()...,
                      OnChip<F, T, BlockTier<T>>::described()};
  }
};

template <class F>
std::span<const OnChipKernel> kernels_of(DType dtype) {
  return with_scalar(dtype, []<class T>(T) {
    using Compiled = Tiers<F, T>;
    static const auto kernels =
        Compiled::list(std::make_integer_sequence<int, Compiled::kThreadOrders>{},
                       std::make_integer_sequence<int, Compiled::kRowTiers>{});
    return std::span<const OnChipKernel>(kernels);
  });
}

}  // namespace lanewise::gpu
