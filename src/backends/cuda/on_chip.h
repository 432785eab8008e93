// Chooses the tier for an `OnChipJob`, by its shape and type alone, and lays out its launch.
#pragma once

#include "backends/cuda/families/plan.h"
#include "backends/cuda/launch.h"

namespace lanewise::gpu {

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

enum class FamilyName : std::uint8_t { lu, cholesky, triangular, inverse, determinant };

void start_block_tier(const Launch& launch, FamilyName family, const OnChipArguments& arguments);

}  // namespace lanewise::gpu
