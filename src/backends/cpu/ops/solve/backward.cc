// The derivatives of solves and inverses, with a matrix in each lane.
#include "backends/cpu/ops/solve/backward.h"
#include "backends/cpu/lanes/solver.h"
#include "backends/cpu/lanes/vjp.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

using Form = SolveTask::Form;

template <class T, class Rows, class Cols, class Change>
HWY_INLINE void change_each(Tile<T> a, Rows rows, Cols cols, Change change) {
  repeat(rows, [&](int i) LANEWISE_LAMBDA {
    repeat(cols, [&](int j) LANEWISE_LAMBDA { a(i, j) = change(a(i, j)); });
  });
}

/// Zeroes what a triangular solve does not read.
template <class T, class Size>
HWY_INLINE void keep_triangle(Tile<T> a, Size n, bool lower, bool unit_diagonal) {
  repeat(n, [&](int i) LANEWISE_LAMBDA {
    if (lower) {
      for (int j = i + 1; j < n; ++j) a(i, j) = splat(T{0});
    } else {
      for (int j = 0; j < i; ++j) a(i, j) = splat(T{0});
    }
    if (unit_diagonal) a(i, i) = splat(T{0});
  });
}

/// The adjoint of a triangular matrix, with the interface of `LaneSolver`.
template <class T, class Size>
class TriangularAdjoint {
 public:
  HWY_INLINE TriangularAdjoint(Size n, const Strided<const T>& /*a*/, const Strided<T>& /*results*/,
                               Form form, bool /*transposed*/, bool unit_diagonal)
      : matrix_(n, n), n_(n), lower_(form == Form::lower), unit_(unit_diagonal) {}

  /// `a` is the conjugate of the matrix.
  HWY_INLINE Ints<T> prepare(const Strided<const T>& a,
                             const Strided<const std::int32_t>& /*pivots*/, Group group) {
    if constexpr (kIsFixed<Size>) {
      matrix_.load(a, group);
      transpose_in_place(matrix_.tile(), n_);
    } else {
      matrix_.load(a.transposed(), group, triangle());
    }
    return unit_ ? ints<T>(0) : first_zero_pivot(matrix_.tile(), n_);
  }

  template <class Cols>
  HWY_INLINE void solve(Tile<T> x, Cols cols) {
    Reciprocals<T, Size> reciprocals;
    if (cols > 1) reciprocals.compute(matrix_.tile(), n_);
    substitute(matrix_.tile(), n_, triangle(), {unit_, cols > 1 ? reciprocals.at : nullptr}, x,
               cols);
  }

 private:
  [[nodiscard]] Triangle triangle() const { return lower_ ? Triangle::upper : Triangle::lower; }

  LaneMatrix<T, Size, Size> matrix_;
  Size n_;
  bool lower_, unit_;
};

template <class T, class Solver, class Size, class Cols>
HWY_NOINLINE void solve_vjp_chunk(const SolveVjpTask& task, const Chunk& chunk, Size n, Cols cols) {
  constexpr bool kTriangular = std::is_same_v<Solver, TriangularAdjoint<T, Size>>;
  const bool hermitian = task.form == Form::positive_definite || task.form == Form::cholesky;
  const bool transposed = task.transposed;
  const bool lower = task.form == Form::lower;
  const bool unit_diagonal = task.unit_diagonal;
  const auto a = chunk.of<T>(task.a).conjugated_if(kIsComplex<T> && !hermitian);
  const auto pivots = chunk.of<std::int32_t>(task.pivots);
  const auto x_adjoint = chunk.of<T>(task.x).transposed().conjugated_if(kIsComplex<T>);
  const auto g = chunk.of<T>(task.g);
  const auto ga = chunk.of<T>(task.ga);
  const auto gb = chunk.of<T>(task.gb);
  Solver solver(n, a, ga, task.form, !hermitian && !transposed, unit_diagonal);
  LaneMatrix<T, Size, Cols> y(n, cols);
  LaneMatrix<T, Cols, Size> rows(cols, n);
  LaneMatrix<T, Size, Size> product(n, n);
  for (const Group group : Groups<T>{chunk.count}) {
    const Mask<T> failed = hn::Not(equal<T>(solver.prepare(a, pivots, group), ints<T>(0)));
    y.load(g, group);
    const Mask<T> masked = zero_lanes(y.tile(), n, cols);
    solver.solve(y.tile(), cols);
    rows.load(x_adjoint, group);
    if (const Mask<T> special = hn::Or(failed, masked); HWY_UNLIKELY(any<T>(special))) {
      const Pack<T> fill = select(masked, splat(T{0}), splat(not_a_number<T>()));
      const auto overwrite = [&](Pack<T> entry)
                                 LANEWISE_LAMBDA { return select(special, fill, entry); };
      change_each(y.tile(), n, cols, overwrite);
      change_each(rows.tile(), cols, n, overwrite);
    }
    if (gb) y.store(gb, group);
    subtract_product(product.tile(), y.tile(), rows.tile(), n, n, cols, true);
    if constexpr (kTriangular) {
      keep_triangle(product.tile(), n, lower, unit_diagonal);
    } else {
      if (hermitian) take_hermitian_part(product.tile(), n);
      if (transposed) transpose_in_place(product.tile(), n);
    }
    product.store(ga, group);
  }
}

template <class T, class Size, class Cols>
void solve_vjp_of_any_form(const SolveVjpTask& task, const Chunk& chunk, Size n, Cols cols) {
  if (task.form == Form::lower || task.form == Form::upper) {
    solve_vjp_chunk<T, TriangularAdjoint<T, Size>>(task, chunk, n, cols);
  } else {
    solve_vjp_chunk<T, LaneSolver<T, Size>>(task, chunk, n, cols);
  }
}

template <class T, class Size>
HWY_NOINLINE void inv_vjp_chunk(const InvVjpTask& task, const Chunk& chunk, Size n) {
  const auto y = chunk.of<T>(task.y).conjugated_if(kIsComplex<T>);
  const auto g = chunk.of<T>(task.g);
  const auto ga = chunk.of<T>(task.ga);
  const bool hermitian = task.hermitian;
  LaneMatrix<T, Size, Size> adjoint(n, n);
  LaneMatrix<T, Size, Size> gradient(n, n);
  LaneMatrix<T, Size, Size> half_way(n, n);
  for (const Group group : Groups<T>{chunk.count}) {
    adjoint.load(y, group);
    transpose_in_place(adjoint.tile(), n);
    gradient.load(g, group);
    const Mask<T> masked = zero_lanes(gradient.tile(), n, n);
    subtract_product(half_way.tile(), adjoint.tile(), gradient.tile(), n, n, n, true);
    change_each(half_way.tile(), n, n,
                [](Pack<T> entry) LANEWISE_LAMBDA { return scale(entry, reals<T>(-1)); });
    subtract_product(gradient.tile(), half_way.tile(), adjoint.tile(), n, n, n, true);
    if (hermitian) take_hermitian_part(gradient.tile(), n);
    gradient.store(ga, group);
    fill_lanes(masked, group, ga, T{0});
  }
}

void compute(const SolveVjpTask& task, const Chunk& chunk) {
  const auto cols = static_cast<int>(task.x.cols());
  const Index n = task.x.rows();
  with_type_and_real_order(task.x.dtype(), cols == 1 ? n : 0,
                           [&]<class T, class Size>(T, Size order) {
                             if constexpr (kIsFixed<Size>) {
                               solve_vjp_of_any_form<T>(task, chunk, order, Fixed<1>());
                             } else {
                               solve_vjp_of_any_form<T>(task, chunk, static_cast<int>(n), cols);
                             }
                           });
}

void compute(const InvVjpTask& task, const Chunk& chunk) {
  with_type_and_real_order(task.y.dtype(), task.y.rows(),
                           [&]<class T>(T, auto n) { inv_vjp_chunk<T>(task, chunk, n); });
}

bool run_solve_backward(const SolveVjpTask& task, const Context& context) {
  const double work = lu_work(task.a) + 2 * product_work(task.a, task.x);  // a⁻ᴴ g, then gb xᴴ
  return try_backward(compute, task, largest_order_for(task.x), work, context);
}

bool run_inv_backward(const InvVjpTask& task, const Context& context) {
  const double work = 2 * product_work(task.y, task.g);  // yᴴ g yᴴ
  return try_backward(compute, task, kLargestForProducts, work, context);
}

}  // namespace

void add_solve_backward(KernelTable& table) {
  table.add(run_solve_backward);
  table.add(run_inv_backward);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
