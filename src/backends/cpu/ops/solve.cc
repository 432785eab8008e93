// Every solver, and the inverse.
#include <numeric>

#include "backends/cpu/blocked/solver.h"
#include "backends/cpu/lanes/solver.h"
#include "backends/cpu/simd/schedule.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

using Form = SolveTask::Form;

// A matrix in each lane.

/// The commonest call. Its right-hand side rides along with the elimination, so l is never needed.
template <class T, class Size>
HWY_NOINLINE void solve_general_vector(const SolveTask& task, const Chunk& chunk, Size n) {
  const auto a = chunk.of<T>(task.a);
  const auto b = chunk.of<T>(task.b);
  const auto x = chunk.of<T>(task.x);
  const Reporter reporter(task.status, chunk);
  LaneMatrix<T, Size, Size> matrix(n, n, Fetching::by_prefetcher);
  LaneMatrix<T, Size, Fixed<1>> vector(n, {});
  Panels<T, Size> panels(a);
  Prefetcher ahead(a, {}, n);
  for (const Group group : Groups<T>{chunk.count}) {
    Pivots<T, Size> pivots;
    ahead.aim(group);
    vector.load(b, group);
    const LuOptions<T> options{.lower = false, .rhs = vector.tile().data, .ahead = &ahead};
    if (!panels.try_factor(a, group, matrix.tile(), pivots, options)) {
      matrix.load(a, group);
      factor_lu(matrix.tile(), n, n, pivots, options);
    }
    substitute(matrix.tile(), n, Triangle::upper, {}, vector.tile(), 1);
    vector.store(x, group);
    report_lanes(reporter, group, singular_pivot(matrix.tile(), n, a, group), x);
  }
}

template <class T, class Size, class Cols>
HWY_NOINLINE void solve_any(const SolveTask& task, const Chunk& chunk, Size n, Cols cols) {
  const auto a = chunk.of<T>(task.a);
  const auto pivots = chunk.of<std::int32_t>(task.pivots);
  const auto b = chunk.of<T>(task.b);
  const auto x = chunk.of<T>(task.x);
  const Reporter reporter(task.status, chunk);
  const bool shared = a.batch_stride == 0 && pivots.batch_stride == 0;
  LaneSolver<T, Size> solver(n, a, x, task.form, task.transposed, task.unit_diagonal);
  LaneMatrix<T, Size, Cols> sides(n, cols);
  Ints<T> info = ints<T>(0);
  for (const Group group : Groups<T>{chunk.count}) {
    if (group.first == 0 || !shared) info = solver.prepare(a, pivots, group);
    sides.load(b, group);
    solver.solve(sides.tile(), cols);
    sides.store(x, group);
    report_lanes(reporter, group, info, x);
  }
}

template <class T, Form kForm, class Size>
HWY_NOINLINE void invert_in_lanes(const SolveTask& task, const Chunk& chunk, Size n) {
  const auto a = chunk.of<T>(task.a);
  const auto x = chunk.of<T>(task.x);
  const Reporter reporter(task.status, chunk);
  LaneSolver<T, Size> solver(n, a, x, kForm);
  LaneMatrix<T, Size, Size> inverse(n, n, Fetching::by_prefetcher);
  for (const Group group : Groups<T>{chunk.count}) {
    const Ints<T> info = solver.prepare(a, {}, group);
    solver.invert(inverse.tile());
    inverse.store(x, group);
    report_lanes(reporter, group, info, x);
  }
}

template <class T>
void in_lanes(const SolveTask& task, const Chunk& chunk) {
  const auto n = static_cast<int>(task.x.rows());
  const auto cols = static_cast<int>(task.x.cols());
  if (task.form == Form::general && (!task.b || (cols == 1 && !task.transposed))) {
    return with_order<kUnrolledLu<T>>(n, [&](auto order) {
      task.b ? solve_general_vector<T>(task, chunk, order)
             : invert_in_lanes<T, Form::general>(task, chunk, order);
    });
  }
  with_order<kUnrolledOrder<T>>(n, [&]<class Size>(Size order) {
    if (!task.b) return invert_in_lanes<T, Form::positive_definite>(task, chunk, order);
    if constexpr (kIsFixed<Size>) {
      if (cols == 1) return solve_any<T>(task, chunk, order, Fixed<1>());
    }
    solve_any<T>(task, chunk, order, cols);
  });
}

// One matrix at a time.

/// Brings a task's matrix, in any form, to `Factors`. One that comes factored is read where it
/// lies, unless many columns would reread it across its rows.
template <class T>
class Preparer {
 public:
  Preparer(const SolveTask& task, Index columns) : task_(task), n_(task.a.rows()), pivots_(n_) {
    if (needs_factoring(task.form) || (columns > 2 * kStrip<T> && task.a.col_stride() != 1))
      work_.emplace(n_, n_);
  }

  std::int32_t prepare(const Strided<const T>& a, const Strided<const std::int32_t>& pivots,
                       const Team& team) {
    const Scalars<T> entries = work_ ? work_->scalars() : Scalars<T>::of(a);
    const bool conjugated = !work_ && a.conjugated;
    const typename Factors<T>::Triangular triangle{entries, task_.unit_diagonal, conjugated};
    if (work_) {
      if (task_.form == Form::positive_definite) {
        factors_ = {n_, triangle, triangle};
        const std::int32_t info = load_and_factor_cholesky(a, *work_, team);
        return info != 0 ? info : lost_minor(a, *work_);
      }
      load_whole(a, *work_);
      if (task_.form == Form::general && factor_lu(*work_, n_, n_, pivots_.data(), true, team) == 0)
        zero_lost_pivot(a, *work_, pivots_.data());
    }
    if (task_.form == Form::lu) {
      if (!valid_pivots(pivots, n_)) return -1;
      for (Index k = 0; k < n_; ++k) pivots_[k] = pivots(k, 0);
    }
    switch (task_.form) {
      case Form::lower: factors_ = {n_, triangle, {}}; break;
      case Form::upper: factors_ = {n_, {}, triangle}; break;
      case Form::cholesky:
        factors_ = {n_, triangle, Factors<T>{n_, triangle, {}}.transposed(kIsComplex<T>).upper};
        break;
      default: factors_ = Factors<T>::of_lu(entries, n_, pivots_.data(), conjugated);
    }
    if (task_.transposed) factors_ = factors_.transposed();
    return task_.unit_diagonal ? 0 : first_zero_pivot(entries, n_);
  }

  [[nodiscard]] const Factors<T>& factors() const { return factors_; }

 private:
  const SolveTask& task_;
  Index n_;
  Scratch<std::int32_t> pivots_;
  std::optional<Workspace<T>> work_;
  Factors<T> factors_;
};

/// Calls solve(first, width, team) on panels of columns: shared among the team if there are enough.
template <class T, class Solve>
void for_each_panel(Index columns, const Team& team, Solve solve) {
  const Index panels = divide_up(columns, cutoffs::kSolvePanel);
  const Index width = round_up(divide_up(columns, panels), kStrip<T>);
  const Index count = divide_up(columns, width);
  const auto panel = [&](Index item, const Team& within) {
    solve(item * width, std::min(width, columns - item * width), within);
  };
  if (team.threads > 1 && count >= 2 * Index{team.threads}) {
    return parallel_for(team, count, [&](Index item) { panel(item, {}); });
  }
  for (Index item = 0; item < count; ++item) panel(item, team);
}

/// Calls visit(block, j) on the pieces of columns [first, first + width) of a run of matrices laid
/// side by side, where j is the piece's place among those columns.
template <class Element, class Visit>
void for_each_piece(Strided<Element> run, Index first, Index width, Visit visit) {
  if (run.cols == 1) {
    run.col_stride = run.batch_stride;
    return visit(run.block(0, first, run.rows, width), 0);
  }
  for (Index j = 0; j < width;) {
    const Index left = (first + j) % run.cols;
    const Index length = std::min(run.cols - left, width - j);
    visit(run.from((first + j) / run.cols).block(0, left, run.rows, length), j);
    j += length;
  }
}

/// Solves `count` systems that share their matrix, as one with all their columns.
template <class T>
void solve_systems(const Factors<T>& a, const Strided<const T>& b, const Strided<T>& x, Index count,
                   const Team& team) {
  if (count * x.cols == 1) {
    const Scratch<T> vector(a.n);
    for (Index i = 0; i < a.n; ++i) vector[i] = b.value(i, 0);
    solve_vector(a, vector.data(), team);
    for (Index i = 0; i < a.n; ++i) x(i, 0) = vector[i];
    return;
  }
  for_each_panel<T>(count * x.cols, team, [&](Index first, Index width, const Team& within) {
    const Workspace<T> panel(a.n, width);
    panel.clear_padding(width);
    for_each_piece(b, first, width, [&](const auto& piece, Index j) { panel.load(piece, 0, j); });
    solve_columns(a, panel, width, 0, within);
    for_each_piece(x, first, width, [&](const auto& piece, Index j) { panel.store(piece, 0, j); });
  });
}

/// a⁻¹ = (u⁻¹ l⁻¹) pᵀ. Leaving the permutation to the end keeps the identity's zeros, and with
/// them a quarter of the work, out of the forward substitution.
template <class T>
void invert(Factors<T> a, const Strided<T>& x, const Team& team) {
  const Index n = a.n;
  const std::int32_t* pivots = std::exchange(a.pivots, nullptr);
  for_each_panel<T>(n, team, [&](Index first, Index width, const Team& within) HWY_ATTR {
    const Workspace<T> panel(n, width);
    const Rows<T> rows = panel.rows();
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j < vectors_for<T>(width); ++j) rows.store(i, j, splat(T{0}));
    }
    for (Index j = 0; j < width; ++j) *panel.plane(0, first + j, j, 1, 1).data = 1;
    solve_columns(a, panel, width, first, within);
    panel.store(x.block(0, first, n, width));
  });
  if (pivots == nullptr) return;

  const Scratch<std::int32_t> order(n);
  std::iota(order.data(), order.data() + n, 0);
  for (Index k = n - 1; k >= 0; --k) std::swap(order[k], order[pivots[k] - 1]);
  constexpr Index kBand = 64;
  parallel_for(team, divide_up(n, kBand), [&](Index band) {
    const Scratch<T> row(n);
    for (Index i = band * kBand; i < std::min(n, (band + 1) * kBand); ++i) {
      copy_matrices<T>(x.block(i, 0, 1, n), Strided<T>::row_major(row.data(), 1, n, n));
      for (Index j = 0; j < n; ++j) x(i, j) = row[order[j]];
    }
  });
}

template <class T>
HWY_NOINLINE void blocked(const SolveTask& task, const Chunk& chunk) {
  const auto a = chunk.of<T>(task.a);
  const auto pivots = chunk.of<std::int32_t>(task.pivots);
  const auto b = chunk.of<T>(task.b);
  const auto x = chunk.of<T>(task.x);
  const Reporter reporter(task.status, chunk);
  const Index sharers = b && a.batch_stride == 0 && pivots.batch_stride == 0 ? chunk.count : 1;
  Preparer<T> preparer(task, sharers * x.cols);
  for (Index first = 0; first < chunk.count; first += sharers) {
    const std::int32_t info = preparer.prepare(a.from(first), pivots.from(first), chunk.team);
    if (info == 0 && b)
      solve_systems(preparer.factors(), b.from(first), x.from(first), sharers, chunk.team);
    if (info == 0 && !b) invert(preparer.factors(), x.from(first), chunk.team);
    for (Index matrix = first; matrix < first + sharers; ++matrix) reporter.report(matrix, info, x);
  }
}

void compute(const SolveTask& task, const Chunk& chunk) {
  with_compute_type(task.x.dtype(), [&]<class T>(T) {
    fits_lanes(task.x) ? in_lanes<T>(task, chunk) : blocked<T>(task, chunk);
  });
}

void run(const SolveTask& task, const Context& context) {
  const double factoring = needs_factoring(task.form) ? lu_work(task.a) : 0;
  Cost cost = solver_cost(task.a, task.x, factoring + product_work(task.a, task.x));
  cost.shared = &task.a;
  run_chunks(compute, task, cost, context);
}

}  // namespace

void add_solve_backward(KernelTable& table);
void add_factored_backward(KernelTable& table);

void add_solve(KernelTable& table) {
  table.add(run);
  add_solve_backward(table);
  add_factored_backward(table);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
