// Where one method gives way to the next, and the sizes of blocks, in the code that operations
// share. An operation's own are in its file. Measured with AVX2, and AVX-512 for those called wide.
// Up to 64 x 64 a choice may rest on shape, type and layout, but never on the batch.
#pragma once

#include "lanewise/dims.h"

namespace lanewise::cpu::cutoffs {

/// Lane kernels keep the matrices in registers up to this order, and are unrolled up to twice it.
inline constexpr int kUnrolled = 4;
inline constexpr int kUnrolledComplex = 2;
/// Lane LU swaps rows as it eliminates up to this order, and works by panels above.
inline constexpr int kLaneUnblocked = 16;
inline constexpr int kLaneUnblockedWide = 32;
/// No side of a matrix in a lane exceeds this.
inline constexpr int kLanes = 64;
/// But for reflections, if a batch fills the lanes: then one side may, up to this many entries.
inline constexpr Index kLongLaneEntries = 8192;
/// The tiles that take Jacobi's rotations together.
inline constexpr int kJacobiStrands = 4;
/// A tile fetches at least this many bytes ahead, unless its matrices are each so long that the
/// hardware follows them.
inline constexpr Index kPrefetchDistance = 4 << 10;
inline constexpr Index kPrefetchedMatrixBytes = 1 << 10;

/// Blocked factorisations and substitutions recurse down to this order.
inline constexpr Index kRecursion = 128;
/// Blocked solves take this many right-hand sides at a time.
inline constexpr Index kSolvePanel = 128;
/// One right-hand side is taken this many rows at a time, so that a team can share the rest.
inline constexpr Index kVectorBlock = 256;
/// Reflectors are applied a few at a time up to this order, and many at a time above it.
inline constexpr Index kFewReflectorsOrder = 192;
inline constexpr Index kFewReflectors = 16;
inline constexpr Index kManyReflectors = 32;
/// A team shares a lone eigenproblem or SVD from this order.
inline constexpr Index kTeamEigh = 320;

/// The updates of a factorisation are summed in blocks of this depth.
inline constexpr Index kProductDepth = 256;
/// A large result is cut into tiles about this wide.
inline constexpr Index kProductTile = 256;
/// Products are cut at multiples of this many rows, which the register blocks divide.
inline constexpr Index kRowGrain = 12;
/// Small products are taken in groups of about this size.
inline constexpr Index kProductGroupBytes = 16 << 10;
/// Products are fetched ahead if each is large enough to gain, and L2 holds two but not all.
inline constexpr Index kLeastFetchedBytes = 3 << 10;
inline constexpr Index kMostFetchedBytes = 400 << 10;
inline constexpr Index kCachedTaskBytes = 1 << 20;

/// Products with no side shorter than this go to BLAS. With a product for each thread, which then
/// waits for no other, they stay with our kernels up to the second, which is an estimate.
inline constexpr Index kVendor = 448;
inline constexpr Index kVendorBatched = 1024;
/// So does LU to LAPACK, but only with this many threads. With two ours is the faster by half; but
/// its panels are serial, and about a tenth of its time. This one is an estimate.
inline constexpr int kVendorLuThreads = 16;
/// Hermitian eigenproblems go to LAPACK from this order.
inline constexpr Index kVendorEigh = 1024;
/// So does the SVD from this length of the shorter side, and a lone square one from kVendor.
inline constexpr Index kVendorSvd = 768;

/// The work in one chunk, and the least worth sharing out, in multiply-adds of float32.
inline constexpr double kChunkWork = 1e6;
inline constexpr double kSharedWork = 2e5;
/// Beyond so many multiply-adds, or so many entries, one matrix can occupy a team.
inline constexpr double kTeamWork = 4e6;
inline constexpr double kTeamEntries = 1e6;

}  // namespace lanewise::cpu::cutoffs
