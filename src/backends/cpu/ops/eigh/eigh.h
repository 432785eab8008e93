// The Hermitian eigensolver's kernels. With `v` absent each computes the values alone.
#pragma once

#include "backends/cpu/simd/target.h"
#include "lanewise/context.h"
#include "lanewise/eigen_tasks.h"

namespace lanewise::cpu::LANEWISE_TARGET {

/// The tiles that iterate together. More gain nothing where the QR iteration has vectors to turn.
inline constexpr int kVectorStrands = 2;
inline constexpr int kValueStrands = kWide ? 4 : 2;

/// Jacobi's method is the faster up to this order. Scalar code has no unrolled kernels.
inline constexpr int kJacobiOrder = HWY_TARGET == HWY_SCALAR ? 0 : 4;

/// A matrix in each lane, by Jacobi's rotations.
void jacobi_eigh(const EighTask& task, const Chunk& chunk);

/// A matrix in each lane, by way of a tridiagonal matrix.
void lane_eigh(const EighTask& task, const Chunk& chunk);

/// The same bits, one matrix at a time. Not for scalar code.
void spread_eigh(const EighTask& task, const Chunk& chunk);

/// Chooses a kernel, and shares out the batch.
void run_eigh(const EighTask& task, const Context& context);

bool try_eigh_backward(const EighVjpTask& task, const Context& context);

}  // namespace lanewise::cpu::LANEWISE_TARGET
