// Condition numbers: exact in lanes, and estimated for larger matrices.
#include <algorithm>
#include <cmath>

#include "backends/cpu/blocked/solver.h"
#include "backends/cpu/lanes/solver.h"
#include "backends/cpu/simd/schedule.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// The largest column sum, or NaN if any is.
template <class T>
HWY_INLINE Vec<T> norm1(Tile<T> a, int n) {
  Ints<T> largest = ints<T>(0);
  for (int j = 0; j < n; ++j) {
    Pack<RealOf<T>> sum = splat(RealOf<T>{0});
    for (int i = 0; i < n; ++i) sum.re = hn::Add(sum.re, modulus(a(i, j)));
    largest = hn::Max(largest, pivot_rank(sum));
  }
  return hn::BitCast(Tag<T>(), largest);
}

/// Scales to entries of about 1, so that only the condition number decides what overflows.
template <class T>
HWY_INLINE void normalise(Tile<T> a, int n) {
  Vec<T> largest = reals<T>(0);
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; ++j) largest = hn::Max(largest, binade(a(i, j)));
  }
  const Vec<T> factor = normaliser<T>(largest);
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; ++j) a(i, j) = scale(a(i, j), factor);
  }
}

template <class T, class Size>
HWY_NOINLINE void in_lanes(const RcondTask& task, const Chunk& chunk, Size n) {
  const auto a = chunk.of<T>(task.a);
  const auto out = chunk.of<RealOf<T>>(task.rcond);
  LaneSolver<T, Size> solver(n, a, {}, SolveTask::Form::general);
  LaneMatrix<T, Size, Size> inverse(n, n);
  for (const Group group : Groups<T>{chunk.count}) {
    solver.load(a, group);
    normalise(solver.tile(), n);
    const Vec<T> norm = norm1(solver.tile(), n);
    solver.factor();
    solver.invert(inverse.tile());
    // A zero pivot, like an overflow, leaves an inverse that is not finite.
    const Vec<T> condition = hn::Mul(norm, norm1(inverse.tile(), n));
    const Vec<T> rcond =
        hn::IfThenElseZero(hn::IsFinite(condition), hn::Div(reals<T>(1), condition));
    const Vec<T> nan = reals<T>(not_a_number<RealOf<T>>());
    store_scalars(Pack<RealOf<T>>{hn::IfThenElse(hn::IsFinite(norm), rcond, nan)}, out, group);
  }
}

/// The same for one matrix. Returns the 1-norm, which is not finite if an entry is not.
template <class T>
HWY_INLINE RealOf<T> normalise(const Workspace<T>& work, Index n) {
  const Rows<T> rows = work.rows();
  Vec<T> largest = reals<T>(0);
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < vectors_for<T>(n); ++j)
      largest = hn::Max(largest, binade(rows.load(i, j)));
  }
  const Vec<T> factor = normaliser<T>(hn::MaxOfLanes(Tag<T>(), largest));
  Ints<T> norm = ints<T>(0);
  for (Index j = 0; j < vectors_for<T>(n); ++j) {
    Pack<RealOf<T>> sums = splat(RealOf<T>{0});
    for (Index i = 0; i < n; ++i) {
      rows.store(i, j, scale(rows.load(i, j), factor));
      sums.re = hn::Add(sums.re, modulus(rows.load(i, j)));
    }
    norm = hn::Max(norm, pivot_rank(sums));
  }
  return hn::GetLane(hn::BitCast(Tag<T>(), hn::MaxOfLanes(IntTag<T>(), norm)));
}

/// A lower bound on ‖a⁻¹‖₁ from a few solves: Hager's ascent with Higham's safeguard, as in LAPACK.
template <class T>
RealOf<T> estimate_inverse_norm(const Factors<T>& a) {
  using Real = RealOf<T>;
  constexpr int kMostAscents = 4;
  const Index n = a.n;
  const Scratch<T> scratch(n);
  const std::span<T> x(scratch.data(), static_cast<std::size_t>(n));
  const auto solved_norm = [&] {
    solve_vector(a, x.data());
    double sum = 0;
    for (const T value : x) sum += std::abs(value);
    return std::isnan(sum) ? std::numeric_limits<Real>::infinity() : static_cast<Real>(sum);
  };

  std::fill(x.begin(), x.end(), T{1} / static_cast<Real>(n));
  Real estimate = solved_norm();
  for (int step = 0; step < kMostAscents && std::isfinite(estimate); ++step) {
    // The gradient of ‖a⁻¹ x‖₁ points at the column to try next.
    for (T& value : x) value = value == T{0} ? T{1} : value / std::abs(value);
    solve_vector(a.transposed(kIsComplex<T>), x.data());
    const auto steepest =
        std::max_element(x.begin(), x.end(), [](T p, T q) { return std::abs(p) < std::abs(q); });
    std::fill(x.begin(), x.end(), T{0});
    *steepest = 1;
    const Real norm = solved_norm();
    if (norm <= estimate) break;
    estimate = norm;
  }
  for (Index i = 0; i < n; ++i) {
    x[i] = static_cast<Real>(i % 2 == 0 ? 1 : -1) *
           (1 + static_cast<Real>(i) / static_cast<Real>(n - 1));
  }
  return std::max(estimate, 2 * solved_norm() / static_cast<Real>(3 * n));
}

template <class T>
HWY_NOINLINE void blocked(const RcondTask& task, const Chunk& chunk) {
  const auto a = chunk.of<T>(task.a);
  const auto out = chunk.of<RealOf<T>>(task.rcond);
  const Index n = a.rows;
  const Workspace<T> work(n, n);
  const Scratch<std::int32_t> pivots(n);
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    RealOf<T>& rcond = *out.from(matrix).data;
    load_whole(a.from(matrix), work);
    const RealOf<T> norm = normalise(work, n);
    if (!std::isfinite(norm)) {
      rcond = not_a_number<RealOf<T>>();
    } else if (factor_lu(work, n, n, pivots.data(), true, chunk.team) != 0) {
      rcond = 0;
    } else {
      rcond = 1 / norm / estimate_inverse_norm(Factors<T>::of_lu(work.scalars(), n, pivots.data()));
    }
  }
}

void compute(const RcondTask& task, const Chunk& chunk) {
  const auto n = static_cast<int>(task.a.rows());
  with_compute_type(task.a.dtype(), [&]<class T>(T) {
    fits_lanes(task.a) ? in_lanes<T>(task, chunk, n) : blocked<T>(task, chunk);
  });
}

void run(const RcondTask& task, const Context& context) {
  const double factoring = lu_work(task.a);
  const double solving = factoring;  // roughly
  run_chunks(compute, task, solver_cost(task.a, task.rcond, factoring + solving), context);
}

}  // namespace

void add_rcond(KernelTable& table) { table.add(run); }

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
