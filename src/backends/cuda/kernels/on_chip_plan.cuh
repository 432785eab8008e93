// Chooses the tier for an `OnChipJob`, by its shape and type alone, and lays out its launch.
#pragma once

#include "backends/cuda/kernels/on_chip.cuh"
#include "backends/cuda/tiers/block.cuh"
#include "backends/cuda/tiers/thread.cuh"
#include "backends/cuda/tiers/warp.cuh"

namespace lanewise::gpu {

/// A block that takes one matrix has a thread for about this many entries.
inline constexpr int kEntriesPerThread = 32;
/// One thread solves for this many columns, and for as many more as hold this many entries.
inline constexpr Index kThreadColumns = 8;
inline constexpr Index kThreadExtraEntries = 32;
/// A block takes no less than this fraction of its widest chunk of x.
inline constexpr int kMostChunkDivisor = 4;

/// The columns that a job solves for.
inline Index right_hand_sides(const OnChipJob& job) {
  if (job.goal == Goal::solution) return job.result.cols();
  return job.goal == Goal::rcond ? job.a.cols() : 0;
}

/// Each box takes up to `most_columns` of x, and factors the matrix for itself.
template <class T, class Tier>
bool try_tier(const Queue& queue, const OnChipJob& job, int most_columns) {
  const int rows = narrow(job.a.rows());
  const int cols = narrow(job.a.cols());
  const Index sides = right_hand_sides(job);
  const bool in_place =
      Tier::kInvertsInPlace && sides > 0 && job.form == Form::general && !job.b && !job.transposed;
  const Index x_cols = in_place ? 0 : sides;
  const int chunk =
      x_cols == 0 ? 0 : narrow(divide_up(x_cols, divide_up<Index>(x_cols, most_columns)));

  OnChipPlan plan{.goal = job.goal,
                  .form = job.form,
                  .rows = rows,
                  .cols = cols,
                  .pivot = job.pivot,
                  .transposed = job.transposed,
                  .unit_diagonal = job.unit_diagonal,
                  .is_step = job.is_step,
                  .first_row = job.first_row,
                  .inverts_in_place = in_place,
                  .has_x = chunk > 0};
  const auto lay_out = [&](int group) {
    SharedLayout layout;
    plan.scratch = layout.add_aligned(group, Tier::kScratch, sizeof(T));
    plan.a_tiles = layout.add(group, rows, cols, sizeof(T));
    plan.x_tiles = layout.add(group, rows, chunk, sizeof(T));
    plan.integers = layout.add(group, std::min(rows, cols),
                               job.goal == Goal::determinant ? kColShift + 1 : 1, sizeof(int));
    return layout;
  };
  const Shape batch = job.result.batch_shape();
  LaunchShape shape{{},
                    threads_for(std::max(2 * kWarp, rows * (cols + chunk) / kEntriesPerThread))};
  if constexpr (Tier::kLanes > 0) {
    shape = teams_for(Tier::kLanes, lay_out(kWarp).tile_bytes() / kWarp, batch);
  }
  shape.shared = lay_out(shape.tiling.group);
  if (shape.shared.bytes() > queue.shared_limit()) return false;
  shape.tiling.rows = shape.tiling.tile_rows = rows;
  shape.tiling.cols = std::max<Index>(x_cols, 1);
  shape.tiling.tile_cols = std::max(chunk, 1);
  launch<OnChip<T, Tier>>(queue, batch, shape, plan, job.a, job.b, job.pivots, job.result,
                          job.log_abs, job.status);
  return true;
}

/// Tries the first of the tiers that has room for `size` rows and columns.
template <class T, class... Tiers>
bool try_smallest(const Queue& queue, const OnChipJob& job, Index size) {
  return (... || (size <= Tiers::kSize && try_tier<T, Tiers>(queue, job, kWarp)));
}

template <class T>
bool try_block_tier(const Queue& queue, const OnChipJob& job, Index size) {
  constexpr Index kLongestSide = 1 << 15;  // of a `Box`
  const Tuning& tuning = queue.tuning();
  const bool is_panel = job.goal == Goal::factors && job.form == Form::general &&
                        job.a.cols() <= tuning.panel && job.a.rows() <= kLongestSide;
  if (size > tuning.block_tier && !is_panel) return false;
  // Narrower chunks of x may fit, but each repeats the factorisation. A norm needs all of x.
  const int widest = std::max(narrow(job.a.cols()), kWarp);
  const int narrowest = job.goal == Goal::solution ? widest / kMostChunkDivisor : widest;
  for (int columns = widest; columns >= narrowest; columns /= 2) {
    if (try_tier<T, BlockTier<T>>(queue, job, columns)) return true;
  }
  return false;
}

template <class T>
bool try_on_chip_as(const Queue& queue, const OnChipJob& job) {
  const Index size = std::max(job.a.rows(), job.a.cols());
  const Index sides = right_hand_sides(job);
  // Many columns are better shared among lanes, whatever the size.
  const bool one_thread =
      size <= queue.tuning().thread_tier && sides <= kThreadColumns + kThreadExtraEntries / size;
  const bool one_warp = size <= queue.tuning().warp_tier;
  const Index lanes = std::max(size, std::min<Index>(sides, kWarp));
  // The tiers that are compiled: ThreadTier<T, order> and WarpTier<T, lanes, order = lanes>.
  if constexpr (kIsComplex<T>) {
    if (one_thread && try_smallest<T, ThreadTier<T, 4>>(queue, job, size)) return true;
    if (one_warp &&
        try_smallest<T, WarpTier<T, 8>, WarpTier<T, 16>, WarpTier<T, 32>>(queue, job, lanes)) {
      return true;
    }
  } else {
    if (one_thread &&
        try_smallest<T, ThreadTier<T, 2>, ThreadTier<T, 4>, ThreadTier<T, 6>, ThreadTier<T, 8>>(
            queue, job, size)) {
      return true;
    }
    if (one_warp &&
        try_smallest<T, WarpTier<T, 16>, WarpTier<T, 32, 24>, WarpTier<T, 32>>(queue, job, lanes)) {
      return true;
    }
  }
  return try_block_tier<T>(queue, job, size);
}

}  // namespace lanewise::gpu
