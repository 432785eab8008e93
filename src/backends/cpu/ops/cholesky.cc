// The Cholesky factor and its derivative.
#include "backends/cpu/blocked/factor.h"
#include "backends/cpu/lanes/lost_pivots.h"
#include "backends/cpu/lanes/vjp.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T, class Size>
HWY_NOINLINE void in_lanes(const CholeskyTask& task, const Chunk& chunk, Size n) {
  const auto a = chunk.of<T>(task.a);
  const auto l = chunk.of<T>(task.l);
  const Reporter reporter(task.status, chunk);
  LaneMatrix<T, Size, Size> matrix(n, n, Fetching::by_prefetcher);
  Prefetcher ahead(a, l, n);
  const Tile<T> tile = matrix.tile();
  const bool zeroes_lost_pivot = task.zeroes_lost_pivot;
  for (const Group group : Groups<T>{chunk.count}) {
    ahead.aim(group);
    matrix.load(a, group, Triangle::lower);
    CholeskyPivots<T, Size> minors;
    minors.see_diagonal(tile, n);
    factor_cholesky(tile, n, &ahead);
    repeat(n, [&](int i) LANEWISE_LAMBDA {
      for (int j = i + 1; j < n; ++j) tile(i, j) = splat(T{0});
    });
    matrix.store(l, group);
    report_lanes(
        reporter, group,
        zeroes_lost_pivot ? singular_minor(tile, n, minors, a, group) : first_failed_minor(tile, n),
        l);
  }
}

template <class T>
HWY_NOINLINE void blocked(const CholeskyTask& task, const Chunk& chunk) {
  const auto a = chunk.of<T>(task.a);
  const auto l = chunk.of<T>(task.l);
  const Reporter reporter(task.status, chunk);
  const Workspace<T> work(a.rows, a.cols);
  const Rows<T> rows = work.rows();
  const Ints<T> lanes = hn::Iota(IntTag<T>(), 0);
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    std::int32_t info = load_and_factor_cholesky(a.from(matrix), work, chunk.team);
    if (info == 0 && task.zeroes_lost_pivot) info = lost_minor(a.from(matrix), work);
    for (Index i = 0; i < a.rows; ++i) {
      Index j = i / kLanes<T>;
      rows.store(i, j,
                 select(greater<T>(lanes, ints<T>(i % kLanes<T>)), splat(T{0}), rows.load(i, j)));
      while (++j < vectors_for<T>(a.cols)) rows.store(i, j, splat(T{0}));
    }
    work.store(l.from(matrix));
    reporter.report(matrix, info, l);
  }
}

void compute(const CholeskyTask& task, const Chunk& chunk) {
  with_type_and_order(task.a.dtype(), task.a.rows(), [&]<class T>(T, auto n) {
    fits_lanes(task.a) ? in_lanes<T>(task, chunk, n) : blocked<T>(task, chunk);
  });
}

void run(const CholeskyTask& task, const Context& context) {
  run_chunks(compute, task, solver_cost(task.a, task.l, lu_work(task.a) / 2), context);
}

// As for LU, the backward kernel undoes the steps, last first, for twice their arithmetic.

/// Undoes root = sqrt(corner), w = column / root, s -= w wᴴ, for the corner of n x n tiles. With h
/// the Hermitian gradient of s, the column's is (g / 2 - h w) / root.
template <class T>
HWY_INLINE void undo_cholesky_step(Tile<T> l, Tile<T> g, int n) {
  constexpr int kRows = kIsComplex<T> ? 3 : 6;
  const Vec<T> half = reals<T>(0.5);
  const Vec<T> reciprocal = hn::Div(reals<T>(1), l(0, 0).re);
  Pack<T> corner = scale(g(0, 0), half);
  for_blocks<kRows>(1, n, [&](int first, auto height) LANEWISE_LAMBDA {
    Registers<T, height, 1> column;
    column.for_each([&](int i, int, Pack<T>& entry)
                        LANEWISE_LAMBDA { entry = scale(g(first + i, 0), half); });
    column.template accumulate<-1>(g.from(first, 1), l.from(1, 0), n - 1);
    column.for_each([&](int i, int, Pack<T>& entry) LANEWISE_LAMBDA {
      g(first + i, 0) = entry = scale(entry, reciprocal);
      g(0, first + i) = conj(entry);
      corner = sub_product(corner, conj(entry), l(first + i, 0));
    });
  });
  g(0, 0) = from_real<T>(hn::Mul(corner.re, reciprocal));
}

template <class T, class Size>
HWY_NOINLINE void backward(const CholeskyVjpTask& task, const Chunk& chunk, Size n) {
  const auto l = chunk.of<T>(task.l);
  const auto g = chunk.of<T>(task.g);
  const auto ga = chunk.of<T>(task.ga);
  LaneMatrix<T, Size, Size> factor(n, n);
  LaneMatrix<T, Size, Size> gradient(n, n);
  for (const Group group : Groups<T>{chunk.count}) {
    factor.load(l, group, Triangle::lower);
    gradient.load(g, group, Triangle::lower);
    const Mask<T> masked = zero_lanes(gradient.tile(), n, n, true);
    repeat(n, [&](int step) LANEWISE_LAMBDA {
      const int k = n - 1 - step;
      undo_cholesky_step(factor.tile().from(k, k), gradient.tile().from(k, k), step + 1);
    });
    gradient.store(ga, group);
    fill_lanes(masked, group, ga, T{0});
  }
}

void compute(const CholeskyVjpTask& task, const Chunk& chunk) {
  with_type_and_real_order(task.l.dtype(), task.l.rows(),
                           [&]<class T>(T, auto n) { backward<T>(task, chunk, n); });
}

bool run_backward(const CholeskyVjpTask& task, const Context& context) {
  return try_backward(compute, task, cutoffs::kLanes, lu_work(task.l), context);
}

}  // namespace

void add_cholesky(KernelTable& table) {
  table.add(run);
  table.add(run_backward);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
