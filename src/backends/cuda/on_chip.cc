#include "backends/cuda/on_chip.h"

#include <algorithm>

namespace lanewise::gpu {
namespace {

using Tier = OnChipKernel::Tier;

/// A block that takes one matrix has a thread for about this many entries.
constexpr int kEntriesPerThread = 32;
/// One thread solves for this many columns, and for as many more as hold this many entries.
constexpr Index kThreadColumns = 8;
constexpr Index kThreadExtraEntries = 32;
/// Part of a warp takes this many columns of x at a time.
constexpr int kLaneColumns = 32;
/// A block takes no less than this fraction of its widest chunk of x.
constexpr int kMostChunkDivisor = 4;

std::span<const OnChipKernel> family_of(const OnChipJob& job) {
  const DType dtype = job.a.dtype();
  if (job.goal == Goal::determinant) return determinant_family(dtype);
  if (job.form == Form::positive_definite) return cholesky_family(dtype);
  if (job.form != Form::general) return triangular_family(dtype);
  const bool inverts = job.goal != Goal::factors && !job.b && !job.transposed;
  return inverts ? inverse_family(dtype) : lu_family(dtype);
}

/// The columns that a job solves for.
Index right_hand_sides(const OnChipJob& job) {
  if (job.goal == Goal::solution) return job.result.cols();
  return job.goal == Goal::rcond ? job.a.cols() : 0;
}

/// Each box takes up to `most_columns` of x, and factors the matrix for itself.
bool try_launch(const Queue& queue, const OnChipJob& job, const OnChipKernel& kernel,
                int most_columns) {
  const int rows = narrow(job.a.rows());
  const int cols = narrow(job.a.cols());
  const Index x_cols = kernel.inverts_in_place ? 0 : right_hand_sides(job);
  const int chunk =
      x_cols == 0 ? 0 : narrow(divide_up(x_cols, divide_up<Index>(x_cols, most_columns)));

  OnChipArguments arguments{
      .goal = job.goal,
      .system = {job.form, job.transposed, job.unit_diagonal, job.zeroes_lost_pivot},
      .rows = rows,
      .cols = cols,
      .pivot = job.pivot,
      .is_step = job.is_step,
      .first_row = job.first_row,
      .has_x = chunk > 0};
  const auto lay_out = [&](int group) {
    const auto size = static_cast<int>(size_of(compute_type(job.a.dtype())));
    const auto add = kernel.tier == Tier::thread ? &SharedLayout::add_dense : &SharedLayout::add;
    const bool has_pivots = job.pivots || (kernel.tier != Tier::thread && arguments.system.is_lu());
    SharedLayout layout;
    arguments.scratch = layout.add_aligned(group, kernel.scratch, size);
    arguments.a_tiles = (layout.*add)(group, rows, cols, size);
    arguments.x_tiles = (layout.*add)(group, rows, chunk, size);
    arguments.integers =
        job.goal == Goal::determinant
            ? layout.add(group, rows, kColShift + 1, sizeof(int))
            : (layout.*add)(group, has_pivots ? std::min(rows, cols) : 0, 1, sizeof(int));
    return layout;
  };
  const Shape batch = job.result.batch_shape();
  LaunchShape shape{{}, kernel.lanes};
  if (kernel.tier == Tier::block) {
    shape.threads =
        threads_for(std::max({2 * kWarp, rows, rows * (cols + chunk) / kEntriesPerThread}));
  } else if (kernel.lanes <= kWarp) {
    shape = teams_for(kernel.lanes, lay_out(kWarp).tile_bytes() / kWarp, batch);
  }
  shape.shared = lay_out(shape.tiling.group);
  if (shape.shared.bytes() > queue.shared_limit()) return false;
  shape.tiling.rows = shape.tiling.tile_rows = rows;
  shape.tiling.cols = std::max<Index>(x_cols, 1);
  shape.tiling.tile_cols = std::max(chunk, 1);
  for_each_launch(queue, batch, shape, [&](const Launch& launch) {
    const Grid& grid = launch.grid;
    arguments.a = grid(job.a);
    arguments.b = grid(job.b);
    arguments.pivots = grid(job.pivots);
    arguments.result = grid(job.result);
    arguments.log_abs = grid(job.log_abs);
    arguments.status = {grid(job.status.info), job.status.flags};
    arguments.tiling = launch.tiling;
    kernel.start(launch, arguments);
  });
  return true;
}

bool try_block_tier(const Queue& queue, const OnChipJob& job, const OnChipKernel& kernel) {
  constexpr Index kLongestSide = 1 << 15;  // of a `Box`
  const Tuning& tuning = queue.tuning();
  const bool is_panel = job.goal == Goal::factors && job.form == Form::general &&
                        job.a.cols() <= tuning.panel && job.a.rows() <= kLongestSide;
  if (std::max(job.a.rows(), job.a.cols()) > tuning.block_tier && !is_panel) return false;
  // Narrower chunks of x may fit, but each repeats the factorisation. A norm needs all of x.
  const int widest = std::max(narrow(job.a.cols()), kLaneColumns);
  const int narrowest = job.goal == Goal::solution ? widest / kMostChunkDivisor : widest;
  for (int columns = widest; columns >= narrowest; columns /= 2) {
    if (try_launch(queue, job, kernel, columns)) return true;
  }
  return false;
}

bool try_kernel(const Queue& queue, const OnChipJob& job, const OnChipKernel& kernel) {
  const Index size = std::max(job.a.rows(), job.a.cols());
  const Index sides = right_hand_sides(job);
  switch (kernel.tier) {
    case Tier::thread:  // many columns are better shared among lanes, whatever the size
      return job.a.rows() == kernel.order && job.a.cols() == kernel.order &&
             size <= queue.tuning().thread_tier &&
             sides <= kThreadColumns + kThreadExtraEntries / size &&
             try_launch(queue, job, kernel, kMaxBlock);
    case Tier::rows:
      return size <= std::min(kernel.order, queue.tuning().row_tier) &&
             std::min<Index>(sides, kLaneColumns) <= kernel.lanes &&
             try_launch(queue, job, kernel, std::max(kernel.order, kLaneColumns));
    default: return try_block_tier(queue, job, kernel);
  }
}

}  // namespace

bool try_on_chip(const Queue& queue, const OnChipJob& job) {
  const std::span<const OnChipKernel> family = family_of(job);
  return std::any_of(family.begin(), family.end(),
                     [&](const OnChipKernel& kernel) { return try_kernel(queue, job, kernel); });
}

}  // namespace lanewise::gpu
