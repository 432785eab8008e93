// LU and its derivative.
#include "backends/cpu/blocked/factor.h"
#include "backends/cpu/lanes/lost_pivots.h"
#include "backends/cpu/lanes/panels.h"
#include "backends/cpu/lanes/pivots.h"
#include "backends/cpu/lanes/rounding.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T, class Size>
HWY_NOINLINE void in_lanes(const LuTask& task, const Chunk& chunk, Size m, Size n, Size steps) {
  const auto a = chunk.of<T>(task.a);
  const auto lu = chunk.of<T>(task.lu);
  const auto pivots_out = chunk.of<std::int32_t>(task.pivots);
  const Reporter reporter(task.status, chunk);
  const bool pivoting = task.pivot;
  const bool zeroes_lost_pivot = task.zeroes_lost_pivot;
  LaneMatrix<T, Size, Size> matrix(m, n, Fetching::by_prefetcher);
  Prefetcher ahead(a, lu, steps);
  [[maybe_unused]] Panels<T, Size> panels(pivoting && lu.col_stride == 1 ? a : Strided<const T>{});
  const auto factor = [&](Group group, Pivots<T, Size>& pivots) LANEWISE_LAMBDA {
    if constexpr (kHasPanels<T, Size>) {
      if (panels.lu) {
        panels.lu->factor(a, group, pivots, {.ahead = &ahead});
        if (reporter.wants_info() || zeroes_lost_pivot) panels.lu->fill(matrix.tile(), false);
        return panels.lu->store(lu, group);
      }
    }
    matrix.load(a, group);
    factor_lu(matrix.tile(), m, n, pivots, {.pivoting = pivoting, .ahead = &ahead});
    matrix.store(lu, group);
  };
  for (const Group group : Groups<T>{chunk.count}) {
    Pivots<T, Size> pivots;
    ahead.aim(group);
    factor(group, pivots);
    store_pivots(pivots, steps, pivots_out, group);
    if (!pivoting) {
      report_lanes(reporter, group, first_zero_pivot(matrix.tile(), steps), lu);
    } else if (zeroes_lost_pivot) {
      const Ints<T> info = singular_pivot(matrix.tile(), steps, a, group);
      const Spilled<IntTag<T>> positions(info);
      for_each_lane_in<T>(greater<T>(info, ints<T>(0)), group, [&](Index number) {
        const Index k = positions[number - group.first] - 1;
        lu.from(number)(k, k) = 0;
      });
      note_lanes<T>(reporter, group, info);
    } else if (reporter.wants_info()) {
      note_lanes<T>(reporter, group, first_zero_pivot(matrix.tile(), steps));
    }
  }
}

template <class T>
HWY_NOINLINE void blocked(const LuTask& task, const Chunk& chunk) {
  const auto a = chunk.of<T>(task.a);
  const auto lu = chunk.of<T>(task.lu);
  const auto pivots_out = chunk.of<std::int32_t>(task.pivots);
  const Reporter reporter(task.status, chunk);
  const Workspace<T> work(a.rows, a.cols);
  const Scratch<std::int32_t> pivots(pivots_out.rows);
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    load_whole(a.from(matrix), work);
    std::int32_t info = factor_lu(work, a.rows, a.cols, pivots.data(), task.pivot, chunk.team);
    if (info == 0 && task.zeroes_lost_pivot) {
      zero_lost_pivot(a.from(matrix), work, pivots.data());
      info = first_zero_pivot(work.scalars(), a.rows);
    }
    work.store(lu.from(matrix));
    for (Index k = 0; k < pivots_out.rows; ++k) pivots_out.from(matrix)(k, 0) = pivots[k];
    if (task.pivot) {
      reporter.note(matrix, info);
    } else {
      reporter.report(matrix, info, lu);
    }
  }
}

void compute(const LuTask& task, const Chunk& chunk) {
  const auto m = static_cast<int>(task.a.rows());
  const auto n = static_cast<int>(task.a.cols());
  with_compute_type(task.a.dtype(), [&]<class T>(T) {
    const auto unrolled = [&](auto order) { in_lanes<T>(task, chunk, order, order, order); };
    if (m == n && with_fixed<2, kUnrolledLu<T>>(n, unrolled)) return;
    fits_lanes(task.a) ? in_lanes<T>(task, chunk, m, n, std::min(m, n)) : blocked<T>(task, chunk);
  });
}

void run(const LuTask& task, const Context& context) {
  run_chunks(compute, task, solver_cost(task.a, task.lu, lu_work(task.a)), context);
}

// The backward kernel undoes the steps of the factorisation, last first, in the tile that held the
// incoming gradient. That takes twice the factorisation's arithmetic, and under a quarter of that
// of the rule's products and solves. After step k, the trailing block from (k, k) on is the
// gradient with respect to the Schur complement that step k began with.

/// Undoes l = column / pivot, s -= l uᵀ, for the corner of n x n tiles. `lu` is conjugated.
template <class T>
HWY_INLINE void undo_lu_step(Tile<T> lu, Tile<T> g, int n) {
  for_blocks<kTileCols<T>>(1, n, [&](int first, auto width) LANEWISE_LAMBDA {
    Registers<T, 1, width> u;
    Registers<T, 1, width> top;
    u.load(lu.from(0, first));
    top.load(g.from(0, first));
    for (int i = 1; i < n; ++i) {
      const Pack<T> multiplier = lu(i, 0);
      Pack<T> left = g(i, 0);
      top.for_each([&](int, int j, Pack<T>& sum) LANEWISE_LAMBDA {
        const Pack<T> entry = g(i, first + j);
        sum = sub_product(sum, multiplier, entry);
        left = sub_product(left, entry, u.at[0][j]);
      });
      g(i, 0) = left;
    }
    top.store(g.from(0, first));
  });
  const Reciprocal<T> pivot = reciprocal_of(lu(0, 0));
  Pack<T> corner = g(0, 0);
  for (int i = 1; i < n; ++i) {
    g(i, 0) = divide(g(i, 0), pivot);
    corner = sub_product(corner, lu(i, 0), g(i, 0));
  }
  g(0, 0) = corner;
}

/// Stores p times a tile by sending each lane's rows to their places, which costs no blends.
/// The rows of `to` must be contiguous and hold a block. Returns the lanes with bad pivots.
template <class T>
HWY_INLINE Mask<T> store_permuted(Tile<T> tile, int n, const Strided<const std::int32_t>& pivots,
                                  const Strided<T>& to, Group group) {
  T* rows[cutoffs::kLanes][kLanes<T>];
  HWY_ALIGN Int<T> bad[kLanes<T>] = {};
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    const Index matrix = group.first + std::min(lane, group.count - 1);
    const Strided<T> own = to.from(matrix);
    const Strided<const std::int32_t> swaps = pivots.from(matrix);
    for (int i = 0; i < n; ++i) rows[i][lane] = &own(i, 0);
    for (int k = 0; k < n; ++k) {
      const std::int32_t other = swaps(k, 0);
      if (HWY_LIKELY(k < other && other <= n)) {
        std::swap(rows[k][lane], rows[other - 1][lane]);
      } else {
        bad[lane] = 1;
      }
    }
  }
  for (int i = 0; i < n; ++i) {
    store_line(&tile(i, 0), 1, n, [&](int lane) LANEWISE_LAMBDA { return rows[i][lane]; });
  }
  return equal<T>(hn::Load(IntTag<T>(), bad), ints<T>(1));
}

template <class T, class Size>
HWY_NOINLINE void backward(const LuVjpTask& task, const Chunk& chunk, Size n) {
  const auto lu = chunk.of<T>(task.lu).conjugated_if(kIsComplex<T>);
  const auto pivots = chunk.of<std::int32_t>(task.pivots);
  const auto g = chunk.of<T>(task.g);
  const auto ga = chunk.of<T>(task.ga);
  LaneMatrix<T, Size, Size> factors(n, n);
  LaneMatrix<T, Size, Size> gradient(n, n);
  const auto store = [&](Group group) LANEWISE_LAMBDA {
    if constexpr (!kIsFixed<Size> && kLanes<T> > 1) {
      if (ga.col_stride == 1 && n >= kBlockEntries<T>)
        return store_permuted(gradient.tile(), n, pivots, ga, group);
    }
    Pivots<T, Size> swaps;
    const Mask<T> bad = load_pivots(pivots, group, n, n, swaps);
    permute_rows(swaps.at, n, gradient.tile(), n, true);
    gradient.store(ga, group);
    return bad;
  };
  for (const Group group : Groups<T>{chunk.count}) {
    factors.load(lu, group);
    gradient.load(g, group);
    const Mask<T> masked = zero_lanes(gradient.tile(), n, n);
    repeat(n, [&](int step) LANEWISE_LAMBDA {
      const int k = n - 1 - step;
      if (step > 0) undo_lu_step(factors.tile().from(k, k), gradient.tile().from(k, k), step + 1);
    });
    // Nothing above divides by the last pivot, or so much as reads it.
    const Ints<T> info = first_on_diagonal(factors.tile(), n, [](Pack<T> pivot) LANEWISE_LAMBDA {
      return hn::Not(hn::Gt(abs1(pivot), reals<T>(0)));
    });
    fill_lanes(hn::Or(greater<T>(info, ints<T>(0)), store(group)), group, ga, not_a_number<T>());
    for_each_lane_in<T>(may_be_dependent(factors.tile(), n, n - 1), group, [&](Index i) {
      if (is_dependent(Entries(lu, i), {}, n - 1)) ga.from(i).fill(not_a_number<T>());
    });
    fill_lanes(masked, group, ga, T{0});
  }
}

void compute(const LuVjpTask& task, const Chunk& chunk) {
  with_type_and_real_order(task.lu.dtype(), task.lu.rows(),
                           [&]<class T>(T, auto n) { backward<T>(task, chunk, n); });
}

bool run_backward(const LuVjpTask& task, const Context& context) {
  return try_backward(compute, task, cutoffs::kLanes, 2 * lu_work(task.lu), context);
}

}  // namespace

void add_lu(KernelTable& table) {
  table.add(run);
  table.add(run_backward);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
