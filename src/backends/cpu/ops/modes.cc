// The small tasks of derivative rules, and the sign rule.
#include "backends/cpu/lanes/tile.h"
#include "backends/cpu/simd/schedule.h"
#include "lanewise/eigen_tasks.h"
#include "lanewise/expm_tasks.h"
#include "lanewise/orthogonal_tasks.h"
#include "small/signs.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// A column at a time, scaled so that its squares are safe.
template <class T>
void compute(T /*type*/, const SignTask& task, const Chunk& chunk) {
  const auto from = chunk.of<T>(task.from);
  const auto to = chunk.of<T>(task.to);
  const int n = static_cast<int>(from.rows);
  LaneMatrix<T> column(n, 1, Fetching::by_prefetcher);
  const Tile<T> x = column.tile();
  for (const Group group : Groups<T>{chunk.count}) {
    for (Index j = 0; j < from.cols; ++j) {
      column.load(from.block(0, j, n, 1), group);
      Vec<T> largest = reals<T>(0);
      for (int i = 0; i < n; ++i) largest = hn::Max(largest, binade(x(i, 0)));
      const Vec<T> factor = normaliser<T>(largest);
      const Vec<T> inverse =
          hn::IfThenElse(hn::IsNaN(x(0, 0).re), x(0, 0).re, hn::Div(reals<T>(1), factor));
      for (int i = 0; i < n; ++i) x(i, 0) = scale(x(i, 0), factor);
      fix_sign<T>(x, n);
      for (int i = 0; i < n; ++i) x(i, 0) = scale(x(i, 0), inverse);
      column.store(to.block(0, j, n, 1), group);
    }
  }
}

template <class T>
void compute(T /*type*/, const PeakTask& task, const Chunk& chunk) {
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    const auto v = chunk.of<T>(task.from).from(matrix);
    const auto to = chunk.of<T>(task.to).from(matrix);
    to.fill(0);
    for (Index j = 0; j < v.cols; ++j) {
      Index peak = 0;
      for (Index i = 1; i < v.rows; ++i)
        peak = std::real(v(i, j)) > std::real(v(peak, j)) ? i : peak;
      to(peak, j) = 1 / std::real(v(peak, j));
    }
  }
}

template <class T>
void compute(T /*type*/, const CutTask& task, const Chunk& chunk) {
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    const auto x = chunk.of<T>(task.x).from(matrix);
    const auto s = chunk.of<RealOf<T>>(task.s).from(matrix);
    const auto to = chunk.of<T>(task.to).from(matrix);
    to.fill(0);
    Index rank = 0;
    while (rank < s.rows && s(rank, 0) > task.rtol * s(0, 0)) ++rank;
    for (Index i = 0; i < rank; ++i) {
      for (Index j = rank; j < s.rows; ++j) {
        to(i, j) = x.value(i, j) / (s(i, 0) + s(j, 0)) / (s(i, 0) - s(j, 0));
        to(j, i) = x.value(j, i) / (s(i, 0) + s(j, 0)) / (s(i, 0) - s(j, 0));
      }
    }
  }
}

template <class T>
void compute(T /*type*/, const MagnitudeTask& task, const Chunk& chunk) {
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    const auto x = chunk.of<T>(task.x).from(matrix);
    Vec<T> largest = reals<T>(0);
    for (Index i = 0; i < x.rows; ++i) {
      for (Index j = 0; j < x.cols; ++j) largest = hn::Max(largest, binade(splat(x(i, j))));
    }
    const RealOf<T> size = hn::GetLane(largest);
    *chunk.of<T>(task.to).from(matrix).data = std::isnormal(size) ? size : 1;
  }
}

template <class Task>
void run(const Task& task, const Context& context) {
  constexpr double kScalarWork = 16;  // for an entry, in vector multiply-adds
  const Cost cost{task.to.dtype(), kScalarWork * area(task.to), 2 * area(task.to)};
  const auto kernel = [](const Task& part, const Chunk& chunk) {
    with_compute_type(part.to.dtype(), [&](auto type) { compute(type, part, chunk); });
  };
  run_chunks<Task>(kernel, task, cost, context);
}

}  // namespace

void add_modes(KernelTable& table) {
  table.add(run<SignTask>);
  table.add(run<PeakTask>);
  table.add(run<CutTask>);
  table.add(run<MagnitudeTask>);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
