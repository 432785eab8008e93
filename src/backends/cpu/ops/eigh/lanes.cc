// The Hermitian eigenproblem with a matrix in each lane, by way of a tridiagonal matrix.
#include "backends/cpu/lanes/sorting.h"
#include "backends/cpu/lanes/sweep_log.h"
#include "backends/cpu/ops/eigh/eigh.h"
#include "backends/cpu/ops/eigh/operands.h"
#include "backends/cpu/ops/eigh/reduction.h"
#include "backends/cpu/ops/eigh/tridiagonal.h"
#include "small/signs.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Up to this order it pays to transpose the vectors, so as to store each matrix as one line.
constexpr int kTransposedOrder = 16;

/// Takes a tile for each strand. Only the iteration, which waits on itself, interleaves them.
template <class T, int kStrands>
class Solver {
  using Real = RealOf<T>;

 public:
  HWY_INLINE Solver(const EighTask& task, const Chunk& chunk)
      : operands_(task, chunk),
        n_(static_cast<int>(task.a.rows())),
        network_(n_),
        storage_(kReflectedRows<T> + (task.v ? kStrands : 1) * n_, n_) {}

  HWY_NOINLINE void solve(std::span<const Group> groups) {
    const auto count = static_cast<int>(groups.size());
    Scaling<Real> scalings[kStrands];
    Tile<T> vectors[kStrands];
    for (int k = 0; k < kStrands; ++k) {
      if (k >= count) {
        t_.clear(k, n_);
        continue;
      }
      // Each strand's vectors lie just below its matrix, and the next matrix above them.
      const Tile<T> a = storage_.tile().from(operands_.v ? (kStrands - 1 - k) * n_ : 0, 0);
      vectors[k] = a.from(kReflectedRows<T>, 0);
      load_tile(operands_.a, groups[k], a, Triangle::lower);
      prefetch_beyond(operands_.a, groups[k]);
      scalings[k] = scale_hermitian(a, n_, kReflectedSize<Real>);
      const Reduction<T> reduction(a, n_, work_);
      for (int i = 0; i < n_; ++i) reduction.step(i, t_.d[i].strand[k], t_.e[i].strand[k]);
      if (operands_.v) reduction.transposed_q(vectors[k]);
    }

    const auto converged = kStrands == kVectorStrands && operands_.v
                               ? t_.diagonalise(n_, SweepLog<T, kStrands>(vectors, count, n_, n_))
                               : t_.diagonalise(n_, NoVectors());

    for (int k = 0; k < count; ++k) {
      Pack<Real> values[cutoffs::kLanes];
      for (int i = 0; i < n_; ++i) values[i] = {scalings[k].undo(t_.d[i].strand[k])};
      store(groups[k], values, vectors[k]);
      operands_.report(groups[k], hn::And(scalings[k].finite, converged.strand[k]));
    }
  }

 private:
  HWY_INLINE void store(Group group, Pack<Real>* values, Tile<T> vectors) const {
    if (operands_.v) {
      network_.sort(values, vectors, n_);
      for (int i = 0; i < n_; ++i) fix_sign<T>(Tile<T>{&vectors(i, 0), 1}, n_);
      if (n_ <= kTransposedOrder) {
        transpose_in_place(vectors, n_);
        store_tile(vectors, operands_.v, group);
      } else {
        store_tile(vectors, operands_.v.transposed(), group);
      }
    } else {
      network_.sort(values);
    }
    store_tile(Tile<Real>{values, 1}, operands_.w, group);
  }

  EighOperands<T> operands_;
  int n_;
  SortingNetwork network_;
  LaneMatrix<T> storage_;
  Pack<T> work_[Reduction<T>::kWork * cutoffs::kLanes];
  Tridiagonal<Real, kStrands> t_;
};

template <class T, int kStrands>
HWY_NOINLINE void solve_chunk(const EighTask& task, const Chunk& chunk) {
  Solver<T, kStrands> solver(task, chunk);
  for_each_braid<T, kStrands>(
      chunk.count, [&](std::span<const Group> groups) LANEWISE_LAMBDA { solver.solve(groups); });
}

}  // namespace

void lane_eigh(const EighTask& task, const Chunk& chunk) {
  with_compute_type(task.a.dtype(), [&]<class T>(T) {
    // Strands share no arithmetic, so their number may depend on the batch.
    const bool few = chunk.count <= kVectorStrands * kLanes<T>;
    if (task.v || few) return solve_chunk<T, kVectorStrands>(task, chunk);
    solve_chunk<T, kValueStrands>(task, chunk);
  });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
