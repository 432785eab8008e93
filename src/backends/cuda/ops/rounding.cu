// The tasks that judge what is equal, zero or infinite but for the limits of a type.
#include "backends/cuda/backend.h"
#include "backends/cuda/kernels/derivative_steps.cuh"
#include "backends/cuda/kernels/each.cuh"
#include "backends/overflow.h"
#include "lanewise/orthogonal_tasks.h"

namespace lanewise::gpu {
namespace {

template <class T>
struct Cluster {
  Operand m, w, slack, blocks, weights, offsets;
  Index n;
  Modes modes;

  __device__ void operator()(Index at, Index /*i*/, Index /*j*/) const {
    shift_clusters(Entries<T>{m, at, n}, Reals<T>{w, at, n}, Reals<T>{slack, at, n},
                   Entries<T>{blocks, at, n}, Reals<T>{weights, at, n}, Reals<T>{offsets, at, n},
                   modes);
  }
};

template <class T>
struct Overflow {
  ScalarFunction f;
  Operand product, a, w, v, to;
  Index n;

  __device__ void operator()(Index at, Index i, Index j) const {
    const Reals<T> values{w, at, n};
    if (!has_overflowed(Entries<T>{product, at, n}, values)) return;
    const Entries<T> vectors{v, at, n};
    const auto value = [&](Index k) {
      return scaled_value<Real<T>>(f, Entries<T>{a, at, n}, values, vectors, k);
    };
    Entries<T>{to, at, n}.set(i, j, mended(vectors, value, i, j));
  }
};

/// For a thread on each matrix.
ConstView corner_of(const ConstView& stack) { return stack.sliced(-2, 0, 1).sliced(-1, 0, 1); }
Index rows_of(const ConstView& stack) { return stack ? stack.rows() : 0; }

}  // namespace

void add_rounding(CudaBackend& table) {
  table.add<GapTask>([](Queue& queue, const GapTask& task) {
    for_each_entry_of<Gap>(queue, task.to, task.x, task.w, task.slack, task.diagonal, task.to,
                           task.x.rows(), task.modes, task.precision);
  });
  table.add<QuotientTask>([](Queue& queue, const QuotientTask& task) {
    for_each_entry_of<Quotient>(queue, task.to, task.x, task.y, task.flushed, task.to,
                                task.to.rows(), task.to.cols());
  });
  table.add<SlackTask>([](Queue& queue, const SlackTask& task) {
    for_each_entry_of<Slack>(queue, corner_of(task.v), task.w, task.v, task.u, task.flushed,
                             task.slack, task.w.rows(), task.v.rows(), rows_of(task.u), task.modes,
                             task.needs_sums);
  });
  table.add<ClusterTask>([](Queue& queue, const ClusterTask& task) {
    for_each_entry_of<Cluster>(queue, corner_of(task.m), task.m, task.w, task.slack, task.blocks,
                               task.weights, task.offsets, task.m.rows(), task.modes);
  });
  table.add<DependenceTask>([](Queue& queue, const DependenceTask& task) {
    for_each_entry_of<Dependence>(queue, corner_of(task.factor), task.factor, task.q, task.work,
                                  task.work.rows(), rows_of(task.q));
  });
  table.add<OverflowTask>([](Queue& queue, const OverflowTask& task) {
    for_each_entry_of<Overflow>(queue, task.to, ScalarFunction(task), task.product, task.a, task.w,
                                task.v, task.to, task.w.rows());
  });
}

}  // namespace lanewise::gpu
