// Factorisations and solves of matrices too large for one block. Each halves its matrix until the
// pieces fit the on-chip kernel, which leaves nearly all the arithmetic to batched products.
// None of them judges a matrix: flaws stay on the diagonal of the factors.
#pragma once

#include "backends/cuda/kernels/kernels.h"

namespace lanewise::gpu {

/// By our own kernel or by cuBLAS, according to the shape alone. A long sum is cut into pieces.
void multiply(Queue& queue, const MatmulTask& task);

/// The factors are in the arithmetic type. They are also written to `out`, if that is present.
Factors factor_lu(Queue& queue, const ConstView& a, bool pivot = true, const View& out = {});
Factors factor_cholesky(Queue& queue, const ConstView& a, const View& out = {});

/// Solves from a matrix that needs no factoring. `doubts` is as in `Factors`.
void solve_factored(Queue& queue, const SolveTask& task, std::span<const std::int32_t> doubts);
Temporary inverse_of(Queue& queue, const Factors& lu);

Temporary copy_to_compute_in(const Queue& queue, const ConstView& a);

}  // namespace lanewise::gpu
