// What is equal, zero or infinite but for the limits of a type. Most matrices have nothing of the
// kind and pass quickly, so these are plain loops.
#include "backends/cpu/entries.h"
#include "backends/cpu/simd/schedule.h"
#include "backends/dependence.h"
#include "backends/overflow.h"
#include "backends/ties.h"
#include "core/memory.h"
#include "lanewise/orthogonal_tasks.h"

namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Calls `visit` with the entries of these runs, for each matrix of a chunk.
template <class Visit, class... T>
[[gnu::flatten]] void for_each_matrix(const Chunk& chunk, Visit visit, const Strided<T>&... runs) {
  for (Index matrix = 0; matrix < chunk.count; ++matrix) visit(Entries(runs, matrix)...);
}

template <class T, class Real = RealOf<T>>
void compute(T /*type*/, const GapTask& task, const Chunk& chunk) {
  const auto divide = [&](const auto& x, const auto& w, const auto& slack, const auto& diagonal,
                          const Strided<T>& to) {
    const Ties<Real, Entries<const Real>> ties{w, slack, diagonal, task.modes, task.precision};
    const auto pull = [&](Index j) { return largest_entry(x, j); };
    bool has_ties = false;
    for (Index i = 0; i < x.rows; ++i) {
      has_ties |= slack(i, 0) != 0 || w(i, 0) == 0;
      for (Index j = 0; j < x.cols; ++j) {
        const Real gap = w.value(j, 0) - w.value(i, 0);
        has_ties |= gap == 0 && i != j;
        to(i, j) = gap != 0 ? x.value(i, j) / gap : i == j && diagonal ? diagonal.value(i, 0) : 0;
      }
    }
    for (Index i = 0; i < x.rows && has_ties; ++i) {
      for (Index j = 0; j < x.cols; ++j) {
        if (ties.is_undefined(i, j, pull)) to(i, j) = not_a_number<T>();
      }
    }
  };
  for_each_matrix(chunk, divide, chunk.of<T>(task.x), chunk.of<Real>(task.w),
                  chunk.of<Real>(task.slack), chunk.of<Real>(task.diagonal), chunk.of<T>(task.to));
}

/// For matrices that are interleaved, as in a tile, so that loops over them vectorise. Declines if
/// any divisor is zero or flushed.
template <class Real>
bool try_divide_across(const QuotientTask& task, const Chunk& chunk) {
  const auto x = chunk.of<Real>(task.x);
  const auto y = chunk.of<Real>(task.y);
  const auto flushed = task.flushed ? chunk.of<Real>(task.flushed) : y;
  const auto to = chunk.of<Real>(task.to);
  if (x.batch_stride != 1 || y.batch_stride != 1 || flushed.batch_stride != 1 ||
      to.batch_stride != 1) {
    return false;
  }
  const auto for_each_entry = [&](auto visit) {
    for (Index i = 0; i < to.rows; ++i) {
      for (Index j = 0; j < to.cols; ++j) visit(&x(i, j), &y(i, j), &flushed(i, j), &to(i, j));
    }
  };
  const Index count = chunk.count;
  int doubts = 0;
  for_each_entry([&](const Real*, const Real* below, const Real* kept, Real*) {
    for (Index k = 0; k < count; ++k) doubts |= int{below[k] == 0} | int{kept[k] == 0};
  });
  if (doubts != 0) return false;
  for_each_entry([&](const Real* above, const Real* below, const Real*, Real* quotient) {
    for (Index k = 0; k < count; ++k) quotient[k] = above[k] / below[k];
  });
  return true;
}

template <class T, class Real = RealOf<T>>
void compute(T /*type*/, const QuotientTask& task, const Chunk& chunk) {
  if (std::is_same_v<T, Real> && try_divide_across<Real>(task, chunk)) return;
  const auto divide = [](const auto& x, const auto& y, const auto& flushed, const Strided<T>& to) {
    for (Index i = 0; i < to.rows; ++i) {
      for (Index j = 0; j < to.cols; ++j) {
        const Real below = y.value(i, j);
        to(i, j) = below != 0 ? x.value(i, j) / below : 0;
        const bool is_doubtful = below == 0 || (flushed && flushed.value(i, j) == 0);
        if (is_doubtful && is_quotient_undefined<Real>(x, y, flushed, i, j, to.cols))
          to(i, j) = not_a_number<T>();
      }
    }
  };
  for_each_matrix(chunk, divide, chunk.of<T>(task.x), chunk.of<Real>(task.y),
                  chunk.of<Real>(task.flushed), chunk.of<T>(task.to));
}

template <class T, class Real = RealOf<T>>
void compute(T /*type*/, const SlackTask& task, const Chunk& chunk) {
  for_each_matrix(
      chunk, [&](const auto&... all) { find_slack<Real>(all..., task.modes, task.needs_sums); },
      chunk.of<Real>(task.w), chunk.of<T>(task.v), chunk.of<T>(task.u),
      chunk.of<Real>(task.flushed), chunk.of<Real>(task.slack));
}

template <class T, class Real = RealOf<T>>
void compute(T /*type*/, const ClusterTask& task, const Chunk& chunk) {
  for_each_matrix(
      chunk, [&](const auto&... all) { shift_clusters(all..., task.modes); }, chunk.of<T>(task.m),
      chunk.of<Real>(task.w), chunk.of<Real>(task.slack), chunk.of<T>(task.blocks),
      chunk.of<Real>(task.weights), chunk.of<Real>(task.offsets));
}

template <class T>
void compute(T /*type*/, const DependenceTask& task, const Chunk& chunk) {
  for_each_matrix(
      chunk, [](const auto&... all) { flush_dependent<RealOf<T>>(all...); },
      chunk.of<T>(task.factor), chunk.of<T>(task.q), chunk.of<T>(task.work));
}

template <class T, class Real = RealOf<T>>
void compute(T /*type*/, const OverflowTask& task, const Chunk& chunk) {
  const ScalarFunction f(task);
  const Index n = task.w.rows();
  const Scratch<Scaled> values(n);
  const auto mend = [&](const auto& product, const auto& a, const auto& w, const auto& v,
                        const auto& to) {
    if (!has_overflowed(product, w)) return;
    Index known = 0;
    const auto value = [&](Index k) {
      for (; known <= k; ++known) values[known] = scaled_value<Real>(f, a, w, v, known);
      return values[k];
    };
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j <= i; ++j) {
        const Number entry = mended(v, value, i, j);
        to.set(j, i, entry.conjugated());
        to.set(i, j, entry);
      }
    }
  };
  for_each_matrix(chunk, mend, chunk.of<T>(task.product), chunk.of<T>(task.a),
                  chunk.of<Real>(task.w), chunk.of<T>(task.v), chunk.of<T>(task.to));
}

/// `kMatrix` is the operand that has the task's type and size.
template <class Task, auto kMatrix>
void run(const Task& task, const Context& context) {
  constexpr double kScalarWork = 16;  // for an entry, in vector multiply-adds
  const ConstView matrix = task.*kMatrix;
  const auto kernel = [](const Task& part, const Chunk& chunk) {
    with_compute_type((part.*kMatrix).dtype(), [&](auto type) { compute(type, part, chunk); });
  };
  run_chunks<Task>(kernel, task, {matrix.dtype(), kScalarWork * area(matrix), 2 * area(matrix)},
                   context);
}

}  // namespace

void add_rounding(KernelTable& table) {
  table.add(run<GapTask, &GapTask::x>);
  table.add(run<QuotientTask, &QuotientTask::x>);
  table.add(run<SlackTask, &SlackTask::v>);
  table.add(run<ClusterTask, &ClusterTask::m>);
  table.add(run<DependenceTask, &DependenceTask::factor>);
  table.add(run<OverflowTask, &OverflowTask::product>);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
