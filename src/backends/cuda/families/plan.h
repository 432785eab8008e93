// The arguments of the kernels for matrices that fit on chip.
#pragma once

#include "backends/cuda/device/arguments.h"

namespace lanewise::gpu {

using Form = SolveTask::Form;
enum class Goal : std::uint8_t { factors, solution, determinant, rcond };

/// What a lane of the warp tier has room for: rows, their entries, and those of a column of x.
inline constexpr int kMostRowsInLane = 4, kLongestRowInLane = 48, kLongestColumnInLane = 32;

/// How the factors that a tier holds are to be used.
struct System {
  Form form;
  bool transposed = false, unit_diagonal = false, zeroes_lost_pivot = false;

  [[nodiscard]] constexpr bool is_lu() const { return form == Form::general || form == Form::lu; }
};

/// The job, and where in shared memory it is done. An exact kernel is compiled for all of this.
struct OnChipPlan {
  System system;
  Goal goal;
  bool pivot, is_step, has_x;
  int rows, cols;     ///< of a
  int log_lanes = 0;  ///< of a team in the warp tier
  Tiles a_tiles = {}, x_tiles = {}, integers = {}, scratch = {};
  Layout a_layout = {}, b_layout = {}, pivots_layout = {}, result_layout = {};
  Frame frame = {};
};

struct OnChipArguments : OnChipPlan {
  using Plan = OnChipPlan;

  Operand a, b, pivots, result, log_abs;
  Report status;
  int first_row;
  Tiling tiling;  ///< cuts up the columns of x; each box has the whole of a
};

}  // namespace lanewise::gpu
