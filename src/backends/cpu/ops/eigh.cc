// Eigenvalues and eigenvectors of a Hermitian matrix.
#include "backends/cpu/ops/eigh/eigh.h"

#include "backends/cpu/blocked/eigen.h"
#include "backends/cpu/simd/schedule.h"

namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// In lanes, the iteration costs about as much as this many multiply-adds for each entry.
constexpr double kIterationWork = 30;

/// A tile costs the same however few of its lanes are filled, so a few matrices are better taken
/// one by one. Spreading pays most in the work on the vectors, which grows fastest with the order.
void tridiagonal_eigh(const EighTask& task, const Chunk& chunk) {
  constexpr Index kOrderPerMatrix = kWide ? 24 : 40;
  const Index few = task.v ? 1 + task.a.rows() / kOrderPerMatrix : 1;
  if (HWY_TARGET != HWY_SCALAR && chunk.count <= few) return spread_eigh(task, chunk);
  lane_eigh(task, chunk);
}

}  // namespace

void run_eigh(const EighTask& task, const Context& context) {
  if (!fits_lanes(task.a)) return run_chunks(blocked_eigh, task, blocked_eigh_cost(task), context);
  const Index n = task.a.rows();
  const bool by_jacobi = n <= kJacobiOrder;
  const int qr_strands = task.v ? kVectorStrands : kValueStrands;
  const double per_entry = static_cast<double>(task.v ? 4 * n : n) + kIterationWork;
  const Cost cost{.dtype = task.a.dtype(),
                  .multiply_adds = per_entry * area(task.a),
                  .elements = (task.v ? 2 : 1) * area(task.a),
                  .in_lanes = true,
                  .tiles = by_jacobi ? cutoffs::kJacobiStrands : qr_strands};
  run_chunks(by_jacobi ? jacobi_eigh : tridiagonal_eigh, task, cost, context);
}

void add_eigh(KernelTable& table) {
  table.add(run_eigh);
  table.add(try_eigh_backward);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
