// The tasks that judge what is equal, zero or infinite but for the limits of a type.
#include "backends/cuda/backend.h"
#include "backends/cuda/kernels/each.cuh"
#include "backends/dependence.h"
#include "backends/overflow.h"
#include "backends/ties.h"
#include "lanewise/orthogonal_tasks.h"

namespace lanewise::gpu {
namespace {

/// One matrix of an operand, in place. See backends/number.h.
template <class T>
struct Entries {
  const Operand& operand;
  Index position, rows;

  __device__ explicit operator bool() const { return operand.data != nullptr; }
  __device__ auto operator()(Index i, Index j) const {
    const T z = Stored<T>{operand, position}(i, j);
    if constexpr (kIsComplex<T>) {
      return Number(z.re, z.im);
    } else {
      return double{z};
    }
  }
  __device__ void set(Index i, Index j, Number z) const {
    Stored<T>{operand, position}.set(
        i, j, from_parts<T>(static_cast<Real<T>>(z.re), static_cast<Real<T>>(z.im)));
  }
};

template <class T>
using Reals = Entries<Real<T>>;

template <class T>
struct Gap {
  Operand x, w, slack, diagonal, to;
  Index n;
  Modes modes;
  double precision;

  __device__ void operator()(Index at, Index i, Index j) const {
    const Ties<Real<T>, Reals<T>> ties{
        {w, at, n}, {slack, at, n}, {diagonal, at, n}, modes, precision};
    const auto gap = static_cast<Real<T>>(ties.w(j, 0) - ties.w(i, 0));
    const auto pull = [&](Index k) { return largest_entry(Entries<T>{x, at, n}, k); };
    const T entry = ties.is_undefined(i, j, pull) ? not_a_number<T>()
                    : gap != 0                    ? divide_parts(Stored<T>{x, at}(i, j), gap)
                    : i == j && ties.g ? from_parts<T>(static_cast<Real<T>>(ties.g(i, 0)))
                                       : T{};
    Stored<T>{to, at}.set(i, j, entry);
  }
};

template <class T>
struct Quotient {
  Operand x, y, flushed, to;
  Index rows, cols;

  __device__ void operator()(Index at, Index i, Index j) const {
    const Real<T> below = Stored<Real<T>>{y, at}(i, j);
    const bool is_undefined = is_quotient_undefined<Real<T>>(
        Entries<T>{x, at, rows}, Reals<T>{y, at, rows}, Reals<T>{flushed, at, rows}, i, j, cols);
    const T quotient = below != 0 ? divide_parts(Stored<T>{x, at}(i, j), below) : T{};
    Stored<T>{to, at}.set(i, j, is_undefined ? not_a_number<T>() : quotient);
  }
};

template <class T>
struct Slack {
  Operand w, v, u, flushed, slack;
  Index k, v_rows, u_rows;
  Modes modes;
  bool needs_sums;

  __device__ void operator()(Index at, Index /*i*/, Index /*j*/) const {
    find_slack<Real<T>>(Reals<T>{w, at, k}, Entries<T>{v, at, v_rows}, Entries<T>{u, at, u_rows},
                        Reals<T>{flushed, at, k}, Reals<T>{slack, at, k}, modes, needs_sums);
  }
};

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
struct Dependence {
  Operand factor, q, work;
  Index pivots, q_rows;

  __device__ void operator()(Index at, Index /*i*/, Index /*j*/) const {
    flush_dependent<Real<T>>(Entries<T>{factor, at, pivots}, Entries<T>{q, at, q_rows},
                             Entries<T>{work, at, pivots});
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
