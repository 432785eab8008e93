// `lane_eigh` to the bit, with one matrix at a time spread over the lanes.
#include "backends/cpu/lanes/sorting.h"
#include "backends/cpu/lanes/sweep_log.h"
#include "backends/cpu/ops/eigh/eigh.h"
#include "backends/cpu/ops/eigh/operands.h"
#include "backends/cpu/ops/eigh/spread_reduction.h"
#include "backends/cpu/ops/eigh/tridiagonal.h"
#include "small/signs.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T>
HWY_NOINLINE void transpose(Spread<T> a, int n) {
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < i; ++j) {
      const T below = a.get(i, j);
      a.set(i, j, a.get(j, i));
      a.set(j, i, below);
    }
  }
}

/// Every lane has the same tridiagonal matrix, and rotates its own columns of the vectors.
template <class T>
HWY_NOINLINE void solve(const EighOperands<T>& operands, const SortingNetwork& network,
                        Index matrix) {
  using Real = RealOf<T>;
  const auto n = static_cast<int>(operands.a.rows);
  SpreadReduction<T> reduction(n);
  const Scaling<Real> scaling = reduction.load(operands.a.from(matrix));
  Tridiagonal<Real, 1> t;
  for (int i = 0; i < n; ++i) reduction.step(i, t.d[i].strand[0], t.e[i].strand[0]);

  const int width = reduction.width();
  const Scratch<Pack<T>> storage(n * width);
  const Spread<T> vectors{{storage.data(), width}};
  if (operands.v) {
    reduction.q(vectors);
    transpose(vectors, n);
  }
  const auto converged = operands.v ? t.diagonalise(n, SweepLog<T, 1>(&vectors.packs, 1, n, width))
                                    : t.diagonalise(n, NoVectors());

  Pack<Real> values[cutoffs::kLanes];
  for (int i = 0; i < n; ++i) values[i] = {scaling.undo(t.d[i].strand[0])};
  if (operands.v) {
    network.sort(values, vectors.packs, width);
    transpose(vectors, n);
    for (int p = 0; p < width; ++p) fix_sign<T>(vectors.packs.from(0, p), n);
    const Strided<T> v = operands.v.from(matrix);
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j < n; ++j) v(i, j) = vectors.get(i, j);
    }
  } else {
    network.sort(values);
  }
  const Group group{matrix, 1};
  store_tile(Tile<Real>{values, 1}, operands.w, group);
  operands.report(group, hn::And(scaling.finite, converged.strand[0]));
}

}  // namespace

void spread_eigh(const EighTask& task, const Chunk& chunk) {
  const SortingNetwork network(static_cast<int>(task.a.rows()));
  with_compute_type(task.a.dtype(), [&]<class T>(T) {
    if constexpr (kLanes<T> > 1) {
      const EighOperands<T> operands(task, chunk);
      for (Index matrix = 0; matrix < chunk.count; ++matrix) solve(operands, network, matrix);
    }
  });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
