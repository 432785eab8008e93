// Every kernel, as the host calls it. Operands have one rank, and broadcast to the result's batch.
#pragma once

#include "backends/cuda/on_chip.h"

namespace lanewise::gpu {

// Whole tasks, of any size.
void copy(const Queue& queue, const CopyTask& task);
void combine(const Queue& queue, CombineTask task);
void permute(const Queue& queue, const PermuteTask& task);
/// Right at any size, but meant for matrices too small or thin for cuBLAS.
void multiply_small(const Queue& queue, const MatmulTask& task);

/// Fills a table with the address of each matrix of a stack that broadcasts to `batch`.
Temporary addresses_of(const Queue& queue, const ConstView& stack, const Shape& batch);

/// False, with nothing done, if the matrices are too large.
bool try_cofactors(const Queue& queue, const CofactorTask& task);

// Steps of the blocked algorithms. Their matrices are native and in global memory, and one block
// takes each.

struct Factors {
  Temporary matrix = {};
  Temporary pivots = {};  ///< absent for Cholesky's
  /// For each matrix that cuSOLVER was given, on the host: not 0 if it failed the checks. cuBLAS is
  /// trusted to divide by the others.
  std::vector<std::int32_t> doubts = {};
};

/// Applies row swaps in place. The pivots count rows from `first_row` above the top of `a`.
void swap_rows(const Queue& queue, const View& a, const ConstView& pivots, int first_row);
/// An LU in place, for a panel too tall for shared memory.
void factor_panel(const Queue& queue, const View& a, const View& pivots, bool pivot, int first_row);
/// Sets `doubts` to nonzero for each matrix whose factors from cuSOLVER cannot be trusted.
void mark_doubtful(const Queue& queue, const ConstView& a, const Factors& factors,
                   const View& doubts);

/// Reports on each matrix of `task.a`, which is already factored, and fills `task.x` with NaN where
/// it has failed. Here operands may be of any kind.
void judge(const Queue& queue, const SolveTask& task, bool zero_pivot_fails = true);

/// Makes each lost pivot a flaw for `judge` to find, in the factors of a square matrix of that
/// form. They too may be of any kind.
void mark_lost_pivots(const Queue& queue, const View& factors, Form form);

/// Returns the shifts: int32, n x `kIntegers`.
Temporary equilibrate(const Queue& queue, const View& a);
void finish_determinant(const Queue& queue, const Factors& factors, const ConstView& shifts,
                        const DetTask& task);
/// From the LU and inverse of `scaled`, or for a singular matrix from `scaled`, which it spoils.
void finish_cofactors(const Queue& queue, const View& scaled, const View& shifts, const Factors& lu,
                      const ConstView& inverse, const CofactorTask& task);

/// Scales each matrix to entries near 1, and returns its norm then.
Temporary normalise(const Queue& queue, const View& a);
void finish_rcond(const Queue& queue, const ConstView& norm, const ConstView& lu,
                  const ConstView& inverse, const View& rcond);

}  // namespace lanewise::gpu
