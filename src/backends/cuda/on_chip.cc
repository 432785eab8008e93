#include "backends/cuda/on_chip.h"

#include <algorithm>
#include <bit>

#include "backends/cuda/modules.h"
#include "core/message.h"

namespace lanewise::gpu {
namespace {

/// Part of a warp takes this many columns of x at a time.
constexpr int kLaneColumns = 32;

struct Tier {
  enum Kind : std::uint8_t { thread, warp, rows, block };

  Kind kind;
  int most_columns;  ///< of x in a box. Each box factors the matrix for itself.
  int lanes = 1;     ///< for each matrix, in the first two tiers
  int order = 0;     ///< the only one of the thread tier, and the largest of the row tier
  int scratch = 0;   ///< in elements, for each matrix
};

FamilyName family_of(const OnChipJob& job) {
  if (job.goal == Goal::determinant) return FamilyName::determinant;
  if (job.form == Form::positive_definite) return FamilyName::cholesky;
  if (job.form != Form::general) return FamilyName::triangular;
  const bool inverts = job.goal != Goal::factors && !job.b && !job.transposed;
  return inverts ? FamilyName::inverse : FamilyName::lu;
}

/// The columns that a job solves for.
Index right_hand_sides(const OnChipJob& job) {
  if (job.goal == Goal::solution) return job.result.cols();
  return job.goal == Goal::rcond ? job.a.cols() : 0;
}

Index order_of(const OnChipJob& job) { return std::max(job.a.rows(), job.a.cols()); }
int element_size(const OnChipJob& job) { return narrow(size_of(compute_type(job.a.dtype()))); }

/// As in families/ and tiers/.
std::string kernel_name(const OnChipJob& job, const Tier& tier) {
  constexpr std::array kFamilies{"Lu", "Cholesky", "Triangular", "Inverse", "Determinant"};
  constexpr std::array kTiers{"Thread", "Warp", "Row"};
  return message("OnChip<", kFamilies.at(static_cast<int>(family_of(job))), "Family,",
                 kTiers.at(tier.kind), "Tier<", scalar_name(job.a.dtype()),
                 tier.order > 0 ? message(",", tier.order) : "", ">>");
}

LaunchShape lay_out(const OnChipJob& job, const Tier& tier, int x_cols, OnChipPlan& plan) {
  const int rows = plan.rows;
  const int cols = plan.cols;
  const int size = element_size(job);
  const auto add = tier.kind == Tier::thread ? &SharedLayout::add_dense
                   : tier.kind == Tier::warp ? &SharedLayout::add_dense_rows
                                             : &SharedLayout::add;
  const bool has_pivots = job.pivots || (tier.kind != Tier::thread && plan.system.is_lu());
  const auto add_tiles = [&](int group) {
    SharedLayout layout;
    plan.scratch = layout.add_aligned(group, tier.scratch, size);
    plan.a_tiles = (layout.*add)(group, rows, cols, size);
    plan.x_tiles = (layout.*add)(group, rows, x_cols, size);
    plan.integers =
        job.goal == Goal::determinant
            ? layout.add(group, rows, kColShift + 1, sizeof(int))
            : (layout.*add)(group, has_pivots ? std::min(rows, cols) : 0, 1, sizeof(int));
    return layout;
  };
  constexpr int kEntriesPerThread = 32;  // in the block tier
  LaunchShape shape{{}, round_up(tier.order, kWarp)};
  if (tier.kind == Tier::block) {
    shape.threads =
        threads_for(std::max({2 * kWarp, rows, rows * (cols + x_cols) / kEntriesPerThread}));
  } else if (tier.kind != Tier::rows) {
    shape = teams_for(tier.lanes, add_tiles(kWarp).tile_bytes() / kWarp);
  }
  shape.shared = add_tiles(shape.tiling.group);
  return shape;
}

/// False if the tiles do not fit in shared memory.
bool try_launch(const Queue& queue, const OnChipJob& job, const Tier& tier) {
  const FamilyName family = family_of(job);
  const int rows = narrow(job.a.rows());
  const int cols = narrow(job.a.cols());
  const bool is_in_place = family == FamilyName::inverse && tier.kind != Tier::block;
  const Index x_cols = is_in_place ? 0 : right_hand_sides(job);
  // Even chunks would be a kernel for each width.
  const Index even =
      divide_up(x_cols, std::max<Index>(divide_up<Index>(x_cols, tier.most_columns), 1));
  const int chunk =
      narrow(tier.kind == Tier::block ? even : std::min<Index>(x_cols, tier.most_columns));

  OnChipPlan plan{.system = {job.form, job.transposed, job.unit_diagonal, job.zeroes_lost_pivot},
                  .goal = job.goal,
                  .pivot = job.pivot,
                  .is_step = job.is_step,
                  .has_x = chunk > 0,
                  .rows = rows,
                  .cols = cols,
                  .log_lanes = std::countr_zero(static_cast<unsigned>(tier.lanes))};
  LaunchShape shape = lay_out(job, tier, chunk, plan);
  if (shape.shared.bytes() > queue.shared_limit()) return false;
  shape.tiling.rows = shape.tiling.tile_rows = rows;
  shape.tiling.cols = std::max<Index>(x_cols, 1);
  shape.tiling.tile_cols = std::max(chunk, 1);

  for_each_launch(queue, job.result.batch_shape(), shape, [&](const Launch& launch) {
    const Grid& grid = launch.grid;
    plan.a_layout = grid.layout(job.a, rows, cols);
    plan.b_layout = grid.layout(job.b, rows, chunk);
    plan.pivots_layout = grid.layout(job.pivots, std::min(rows, cols), 1);
    plan.result_layout = grid.layout(job.result, rows, chunk > 0 ? chunk : cols);
    plan.frame = launch.frame();
    const OnChipArguments arguments{plan,
                                    grid(job.a),
                                    grid(job.b),
                                    grid(job.pivots),
                                    grid(job.result),
                                    grid(job.log_abs),
                                    {grid(job.status.info), job.status.flags},
                                    job.first_row,
                                    launch.tiling};
    if (tier.kind == Tier::block) return start_block_tier(launch, family, arguments);
    start_exact(launch, kernel_name(job, tier), arguments);
  });
  return true;
}

bool try_thread_tier(const Queue& queue, const OnChipJob& job) {
  // One thread solves for this many columns, and for as many more as hold this many entries. More
  // are better shared among lanes, whatever the order.
  constexpr Index kColumns = 8, kExtraEntries = 32;
  const Index n = job.a.rows();
  const int largest = std::min(queue.tuning().thread_tier, is_complex(job.a.dtype()) ? 4 : 8);
  return job.a.cols() == n && n <= largest &&
         right_hand_sides(job) <= kColumns + kExtraEntries / n &&
         try_launch(queue, job,
                    {.kind = Tier::thread, .most_columns = kMaxBlock, .order = narrow(n)});
}

/// The teams are those that were fastest on an H100, where the speed collapsed once a thread had
/// about 170 registers.
bool try_warp_tier(const Queue& queue, const OnChipJob& job) {
  constexpr Index kAmpleRegisters = 100, kMostRegisters = 128;  // for a lane's rows
  constexpr Index kFewColumns = 8;
  const FamilyName family = family_of(job);
  const Index order = order_of(job);
  const Index sides = family == FamilyName::inverse ? 0 : right_hand_sides(job);
  if (order > std::min(queue.tuning().warp_tier, kMostRowsInLane * 32)) return false;
  if (order > kLongestColumnInLane && sides > kFewColumns) return false;

  int lanes = order <= 12 ? 4 : order <= 24 ? 8 : order <= 32 ? 16 : kWarp;
  while (2 * Index{lanes} < std::min<Index>(sides, kLaneColumns)) lanes *= 2;
  Tier tier{.kind = Tier::warp, .most_columns = kLaneColumns};
  if (family == FamilyName::triangular) {  // which reads its rows as it goes
    // A warp alone would be slow to gather a large block of a larger matrix.
    if (job.is_step && order > kLongestColumnInLane) return false;
  } else {
    const auto registers = [&] {
      return divide_up<Index>(job.a.rows(), lanes) * job.a.cols() * element_size(job) / 4;
    };
    while (registers() > kAmpleRegisters && lanes < kWarp) lanes *= 2;
    if (order > kLongestRowInLane || registers() > kMostRegisters) return false;
    if (lanes == kWarp)
      tier.scratch = 2 * round_up(narrow(job.a.cols()), kPacketBytes / element_size(job));
  }
  tier.lanes = lanes;
  return try_launch(queue, job, tier);
}

/// Rows in the registers of a whole block gain only a factorisation anything.
bool try_row_tier(const Queue& queue, const OnChipJob& job) {
  constexpr int kLongestRowBytes = 128 * 4;
  if (family_of(job) == FamilyName::triangular || order_of(job) > queue.tuning().row_tier)
    return false;
  for (const int order : {48, 64, 96, 128}) {
    if (order < order_of(job) || order * element_size(job) > kLongestRowBytes) continue;
    return try_launch(
        queue, job,
        {.kind = Tier::rows, .most_columns = order, .order = order, .scratch = 2 * order});
  }
  return false;
}

bool try_block_tier(const Queue& queue, const OnChipJob& job) {
  constexpr Index kLongestSide = 1 << 15;  // of a `Box`
  constexpr int kMostChunkDivisor = 4;
  const Tuning& tuning = queue.tuning();
  const bool is_panel = job.goal == Goal::factors && job.form == Form::general &&
                        job.a.cols() <= tuning.panel && job.a.rows() <= kLongestSide;
  if (order_of(job) > tuning.block_tier && !is_panel) return false;
  // Narrower chunks of x may fit, but each repeats the factorisation. A norm needs all of x.
  const int widest = std::max(narrow(job.a.cols()), kLaneColumns);
  const int narrowest = job.goal == Goal::solution ? widest / kMostChunkDivisor : widest;
  for (int columns = widest; columns >= narrowest; columns /= 2) {
    if (try_launch(queue, job, {Tier::block, columns})) return true;
  }
  return false;
}

}  // namespace

bool try_on_chip(const Queue& queue, const OnChipJob& job) {
  return try_thread_tier(queue, job) || try_warp_tier(queue, job) || try_row_tier(queue, job) ||
         try_block_tier(queue, job);
}

}  // namespace lanewise::gpu
