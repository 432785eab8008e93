// The one kernel behind every factorisation and solve that fits on chip. A block loads a box of
// matrices into shared memory, each team takes one through all its steps, and the block stores
// the results. The job is a run-time argument, so a tier is compiled once and not once per job.
#pragma once

#include "backends/cuda/device/steps.cuh"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/launch.cuh"

namespace lanewise::gpu {

/// All of an `OnChipJob` but its operands, and where in shared memory it works.
struct OnChipPlan {
  Goal goal;
  Form form;
  int rows, cols;  ///< of a
  bool pivot, transposed, unit_diagonal, is_step;
  int first_row;
  bool inverts_in_place, has_x;
  Tiles a_tiles = {}, x_tiles = {}, integers = {}, scratch = {};
};

template <class T, class Tier>
struct OnChip : OnChipPlan {
  Operand a, b, pivots, result, log_abs;
  Report status;
  Tiling tiling = {};  ///< cuts up the columns of x; each box has the whole of a

  using Team = typename Tier::Team;

  __device__ void operator()() const {
    const Box x_box = Box::of(tiling);
    const Box a_box = x_box.with(0, 0, rows, cols);
    const Box pivot_box = x_box.with(0, 0, std::min(rows, cols), 1);
    // Teams in step with the last one need something harmless to work on.
    const int slots = round_up(x_box.count, int{Team::kInStep});
    const int spare = slots - x_box.count;

    load<T>(a, a_box, a_tiles, {part_read()}, spare);
    if (has_x) {
      using Diagonal = CopyTask::Diagonal;
      load<T>(b, x_box, x_tiles, {.diagonal = b.data != nullptr ? Diagonal::keep : Diagonal::one},
              spare);
    }
    if (form == Form::lu) load<int>(pivots, pivot_box, integers, {}, spare);
    finish_copies();

    Team team;
#pragma unroll 1
    for (int slot = team.index(); slot < slots; slot += team.teams()) work(team, x_box, slot);

    if (goal == Goal::determinant || goal == Goal::rcond) return;
    sync_block();
    store<T>(has_x ? x_tiles : a_tiles, result,
             x_box.with(0, x_box.col, rows, has_x ? x_box.cols : cols));
    if (goal == Goal::factors && form == Form::general) store<int>(integers, pivots, pivot_box);
  }

 private:
  [[nodiscard]] __device__ bool is_lu() const { return form == Form::general || form == Form::lu; }

  [[nodiscard]] __device__ CopyTask::Part part_read() const {
    if (is_lu()) return CopyTask::Part::all;
    return form == Form::upper ? CopyTask::Part::upper : CopyTask::Part::lower;
  }

  __device__ __forceinline__ void work(Team& team, const Box& box, int slot) const {
    const Tier tier(team, shared_at<T>(scratch.offset) + slot * scratch.stride);
    const Matrix<T> matrix = tile<T>(a_tiles, slot, rows, cols);
    const Matrix<T> x = has_x ? tile<T>(x_tiles, slot, rows, box.cols) : matrix;
    const Matrix<int> swaps = tile<int>(integers, slot, std::min(rows, cols), 1);

    const Real<T> norm = goal == Goal::rcond ? normalise(team, matrix) : 0;
    // The shifts are not needed again, so the pivots take their place.
    const bool equilibrates = goal == Goal::determinant && form == Form::general;
    const int shift = equilibrates ? equilibrate(team, matrix, swaps) : 0;
    const int info = factor(team, tier, matrix, swaps);
    if (has_x) solve(team, tier, matrix, swaps, x);

    const bool singular_is_fine = form == Form::general && pivot && goal != Goal::solution;
    const bool failed = info != 0 && !singular_is_fine;
    const bool speaks = team.rank() == 0 && slot < box.count && box.col == 0;
    const Index position = box.first + slot;
    if (goal == Goal::determinant) {
      Scaled<T> product = product_of_pivots(team, matrix, is_lu() ? swaps : Matrix<int>{});
      product.exponent += shift;
      if (speaks) write_determinant(product, failed, result, log_abs, position);
    } else if (goal == Goal::rcond) {
      const Real<T> rcond = reciprocal_condition(norm, norm1(team, x), info != 0);
      if (speaks) write(result, offset_of(result, position), rcond);
    } else if (failed) {
      share_entries(team, x.rows, x.cols, [&](int i, int j) { x(i, j) = not_a_number<T>(); });
    }
    if (speaks) report(status, position, goal == Goal::determinant && !failed ? 0 : info, failed);
  }

  /// Factors the matrix unless it came factored, or inverts it. Returns `info`.
  __device__ __forceinline__ int factor(Team& team, const Tier& tier, Matrix<T> matrix,
                                        Matrix<int> swaps) const {
    if constexpr (Tier::kInvertsInPlace) {
      if (inverts_in_place) return tier.invert(matrix, swaps);
    }
    if (form == Form::general) tier.factor_lu(matrix, swaps, pivot, first_row);
    if (form == Form::positive_definite) tier.factor_cholesky(matrix);
    if (is_step || unit_diagonal) return 0;
    return find_info(
        team, swaps.rows, form == Form::positive_definite ? Flaw::nan : Flaw::zero,
        [&](int k) { return matrix(k, k); },
        [&](int k) { return form == Form::lu && !is_valid_pivot(swaps(k), k, rows); });
  }

  /// Every form is a lower triangle, then an upper one, or one of the two alone.
  __device__ __forceinline__ void solve(Team& team, const Tier& tier, Matrix<T> matrix,
                                        Matrix<int> swaps, Matrix<T> x) const {
    if (is_lu() && !transposed) swap_rows(team, swaps, false, x);
#pragma unroll 1
    for (int pass = form == Form::upper ? 1 : 0; pass < (form == Form::lower ? 1 : 2); ++pass) {
      const bool upper = pass == 1;
      Matrix<T> triangle = matrix;
      if (is_lu() ? transposed : upper && form != Form::upper) {
        triangle = matrix.transposed(!is_lu());
      }
      tier.substitute(upper ? triangle.reversed() : triangle,
                      is_lu() ? upper == transposed : unit_diagonal, upper ? x.upside_down() : x);
    }
    if (is_lu() && transposed) swap_rows(team, swaps, true, x);
  }
};

}  // namespace lanewise::gpu
