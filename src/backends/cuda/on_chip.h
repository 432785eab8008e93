// Chooses the tier for an `OnChipJob`, by its shape and type alone, and lays out its launch.
#pragma once

#include <span>

#include "backends/cuda/launch.h"

namespace lanewise::gpu {

using Form = SolveTask::Form;
enum class Goal : std::uint8_t { factors, solution, determinant, rcond };

/// What one kernel does to a matrix that fits on chip, from loading it to reporting on it.
struct OnChipJob {
  Goal goal = Goal::solution;
  Form form = Form::general;
  ConstView a = {};
  ConstView b = {};       ///< absent means the identity
  ConstView pivots = {};  ///< read for the form `lu`; written for the factors of `general`
  View result = {};       ///< may be exactly `a` or `b`
  View log_abs = {};
  bool pivot = true, transposed = false, unit_diagonal = false;
  bool zeroes_lost_pivot = false;  ///< as in LuTask, for a solution too
  /// A step of a blocked algorithm, which leaves its flaws on the diagonal to be judged later.
  bool is_step = false;
  int first_row = 0;  ///< of the step's block, added to its pivots
  Status status = {};
};

/// False, with nothing done, if the matrices are too large.
bool try_on_chip(const Queue& queue, const OnChipJob& job);

/// How the factors that a tier holds are to be used.
struct System {
  Form form;
  bool transposed = false, unit_diagonal = false, zeroes_lost_pivot = false;

  [[nodiscard]] constexpr bool is_lu() const { return form == Form::general || form == Form::lu; }
};

/// The job as a kernel takes it, and where in shared memory it works.
struct OnChipArguments {
  Goal goal;
  System system;
  int rows, cols;  ///< of a
  bool pivot, is_step;
  int first_row;
  bool has_x;
  Tiles a_tiles = {}, x_tiles = {}, integers = {}, scratch = {};
  Operand a = {}, b = {}, pivots = {}, result = {}, log_abs = {};
  Report status = {};
  Tiling tiling = {};  ///< cuts up the columns of x; each box has the whole of a
};

/// A family's kernel for one type and tier.
struct OnChipKernel {
  enum class Tier : std::uint8_t { thread, rows, block };

  Tier tier;
  int order;    ///< the only one of the thread tier, and the largest of the row tier
  int lanes;    ///< for each matrix, unless that is the block tier's to choose
  int scratch;  ///< in elements, for each matrix
  bool inverts_in_place;
  void (*start)(const Launch&, const OnChipArguments&);
};

// Each family's kernels for a type, from the smallest tier to the largest.
std::span<const OnChipKernel> lu_family(DType dtype);
std::span<const OnChipKernel> cholesky_family(DType dtype);
std::span<const OnChipKernel> triangular_family(DType dtype);
std::span<const OnChipKernel> inverse_family(DType dtype);
std::span<const OnChipKernel> determinant_family(DType dtype);

}  // namespace lanewise::gpu
