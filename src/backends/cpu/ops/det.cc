// Determinants, and the cofactors that are their derivative. The few matrices whose entries span
// most of the exponent range are done again in a type without such a limit.
#include "backends/cpu/blocked/solver.h"
#include "backends/cpu/lanes/solver.h"
#include "backends/cpu/lanes/vjp.h"
#include "backends/cpu/ops/det/singular.h"
#include "backends/textbook/determinant.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class Task>
HWY_NOINLINE void redo_in_wider_type(Task task, const Chunk& chunk, Index matrix) {
  for_each_operand(task, [&](auto& operand) { operand = chunk.only(matrix).view_of(operand); });
  textbook::compute(task, 0);
}

/// Leaves results that are right as they stand.
template <class T>
HWY_NOINLINE void redo_det(const DetTask& task, const Chunk& chunk, Index matrix, bool singular) {
  const auto a = chunk.only(matrix).of<T>(task.a);
  const bool general = task.assume == Assume::general;
  const Extremes extremes = extremes_of(a, !general);
  if (extremes.not_finite || (singular && (!general || is_truly_singular(a, extremes)))) return;
  redo_in_wider_type(DetTask{task.a, task.value, task.log_abs, task.assume}, chunk, matrix);
}

template <class T, class Size>
HWY_INLINE ScaledProduct<T> product_of_pivots(Tile<T> lu, Size n, const Pivots<T, Size>& pivots) {
  ScaledProduct<T> product;
  repeat(n, [&](int k) LANEWISE_LAMBDA {
    product.multiply(lu(k, k));
    product.negate_unless(equal<T>(pivots.at[k], ints<T>(k)));
    for (int j = k + 1; j < n; ++j) product.witness(lu(k, j));
  });
  return product;
}

/// The same in every lane.
template <class T>
HWY_INLINE ScaledProduct<T> product_of_pivots(const Workspace<T>& lu, Index n,
                                              const std::int32_t* pivots) {
  ScaledProduct<T> product;
  const Scalars<T> entries = lu.scalars();
  for (Index k = 0; k < n; ++k) {
    product.multiply(splat(pivots[k] == k + 1 ? entries(k, k) : -entries(k, k)));
    for (Index j = k / kLanes<T>; j < vectors_for<T>(n); ++j) product.witness(lu.rows().load(k, j));
  }
  return product;
}

template <class T, class Size>
HWY_NOINLINE void in_lanes(const DetTask& task, const Chunk& chunk, Size n) {
  const auto a = chunk.of<T>(task.a);
  const auto value = chunk.of<T>(task.value);
  const auto log_abs = chunk.of<RealOf<T>>(task.log_abs);
  const Reporter reporter(task.status, chunk);
  const bool general = task.assume == Assume::general;
  LaneMatrix<T, Size, Size> matrix(n, n, Fetching::by_prefetcher);
  Panels<T, Size> panels(general ? a : Strided<const T>{});
  Prefetcher ahead(a, {}, n);
  const Tile<T> tile = matrix.tile();
  for (const Group group : Groups<T>{chunk.count}) {
    ScaledProduct<T> product;
    Ints<T> info = ints<T>(0);
    ahead.aim(group);
    Pivots<T, Size> pivots;
    const LuOptions<T> options{.lower = false, .ahead = &ahead};
    const bool factored = panels.try_factor(a, group, tile, pivots, options);
    if (!factored) matrix.load(a, group, general ? std::nullopt : std::optional(Triangle::lower));
    if (general) {
      if (!factored) factor_lu(tile, n, n, pivots, options);
      product = product_of_pivots(tile, n, pivots);
    } else {
      factor_cholesky(tile, n, &ahead);
      repeat(n, [&](int k) LANEWISE_LAMBDA { product.multiply(mul(tile(k, k), tile(k, k))); });
      info = first_failed_minor(tile, n);
    }
    store_scalars(log_abs ? product.sign() : product.value(), value, group);
    if (log_abs) store_scalars(Pack<RealOf<T>>{product.log_abs()}, log_abs, group);

    if (HWY_UNLIKELY(any<T>(product.out_of_range()))) {
      const Spilled<IntTag<T>> suspect(
          select_ints<T>(product.out_of_range(), ints<T>(1), ints<T>(0)));
      const Spilled<IntTag<T>> singular(first_zero_pivot(tile, n));
      for (int lane = 0; lane < group.count; ++lane) {
        if (suspect[lane] != 0) redo_det<T>(task, chunk, group.first + lane, singular[lane] != 0);
      }
    }
    report_lanes(reporter, group, info, value);
    if (!general && log_abs) report_lanes(reporter, group, info, log_abs);
  }
}

template <class T>
HWY_NOINLINE void blocked(const DetTask& task, const Chunk& chunk) {
  const auto a = chunk.of<T>(task.a);
  const auto value = chunk.of<T>(task.value);
  const auto log_abs = chunk.of<RealOf<T>>(task.log_abs);
  const Reporter reporter(task.status, chunk);
  const Index n = a.rows;
  const Workspace<T> work(n, n);
  const Scratch<std::int32_t> pivots(n);
  const Scalars<T> entries = work.scalars();
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    ScaledProduct<T> product;
    std::int32_t info = 0;
    bool singular = false;
    if (task.assume == Assume::general) {
      load_whole(a.from(matrix), work);
      singular = factor_lu(work, n, n, pivots.data(), true, chunk.team) != 0;
      product = product_of_pivots(work, n, pivots.data());
    } else {
      info = load_and_factor_cholesky(a.from(matrix), work, chunk.team);
      for (Index k = 0; k < n; ++k) product.multiply(mul(entries.load(k, k), entries.load(k, k)));
    }
    *value.from(matrix).data = get_lane(log_abs ? product.sign() : product.value(), 0);
    if (log_abs) *log_abs.from(matrix).data = hn::GetLane(product.log_abs());
    if (info == 0 && any<T>(product.out_of_range())) redo_det<T>(task, chunk, matrix, singular);
    reporter.report(matrix, info, value);
    if (log_abs) reporter.report(matrix, info, log_abs);
  }
}

void compute(const DetTask& task, const Chunk& chunk) {
  with_type_and_order(task.a.dtype(), task.a.rows(), [&]<class T>(T, auto n) {
    fits_lanes(task.a) ? in_lanes<T>(task, chunk, n) : blocked<T>(task, chunk);
  });
}

void run(const DetTask& task, const Context& context) {
  run_chunks(compute, task, solver_cost(task.a, task.value, lu_work(task.a)), context);
}

// Cofactors are det(a) a⁻ᵀ. That is accurate however nearly singular a is, provided that both come
// from one factorisation and stay in range.

/// Multiplies rows x cols packs by a product that may itself be out of range. Returns the lanes in
/// which some entry was not finite beforehand.
template <class T, class Cursor, class Size>
HWY_INLINE Mask<T> multiply_entries(Cursor x, Size rows, Size cols,
                                    const ScaledProduct<T>& product) {
  const Pack<T> factor = product.value();
  const Mask<T> normal = hn::And(hn::Gt(binade(factor), reals<T>(0)), hn::IsFinite(binade(factor)));
  const bool all_normal = hn::AllTrue(Tag<T>(), normal);
  Vec<T> largest = reals<T>(0);
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < cols; ++j) {
      const Pack<T> entry = x.load(i, j);
      largest = hn::Max(largest, binade(entry));
      Pack<T> result = mul(entry, factor);
      if (HWY_UNLIKELY(!all_normal)) {
        ScaledProduct<T> whole = product;
        whole.multiply(entry);
        result = select(normal, result, whole.value());
      }
      x.store(i, j, result);
    }
  }
  return hn::Not(hn::IsFinite(largest));
}

/// Writes the cofactors of a singular p l u over their common factor, and returns that factor.
///
/// Add 1 to u in the row of its last zero pivot and the column of its first, and call that w. Then
/// adj(u) = det(w) x yᵀ, where w x = e_last and wᵀ y = e_first. Below rank n - 1, det(w) is 0.
template <class T>
HWY_NOINLINE std::optional<ScaledProduct<T>> singular_cofactors(const Strided<const T>& a,
                                                                const Workspace<T>& lu,
                                                                const std::int32_t* pivots,
                                                                Index first, const Workspace<T>& w,
                                                                const Team& team) {
  const Index n = a.rows;
  const Index vectors = vectors_for<T>(n);
  Index last = first;
  bool is_even = true;
  for (Index i = 0; i < n; ++i) {
    if (lu.scalars()(i, i) == T{0}) last = i;
    is_even = is_even == (pivots[i] == i + 1);
    for (Index j = 0; j < vectors; ++j) {
      const Mask<T> below = greater<T>(ints<T>(i), columns_of<T>(j));
      w.rows().store(i, j, select(below, splat(T{0}), lu.rows().load(i, j)));
    }
  }
  if (!is_truly_singular(a, extremes_of(a), first == last ? 1 : 2)) return {};
  w.rows().set(last, first, 1);
  const Scratch<std::int32_t> swaps(n);
  if (factor_lu(w, n, n, swaps.data(), true, team) != 0) {
    w.rows().clear(n, vectors);
    return ScaledProduct<T>();
  }
  ScaledProduct<T> product = product_of_pivots(w, n, swaps.data());
  product.multiply(splat(T(is_even ? 1 : -1)));

  std::vector<T> x(vectors * kLanes<T>), y(n);
  x[last] = y[first] = 1;
  const auto factors = Factors<T>::of_lu(w.scalars(), n, swaps.data());
  solve_vector(factors, x.data());
  solve_vector(factors.transposed(), y.data());
  solve_vector(Factors<T>{n, {{lu.scalars(), true}}, {}, pivots}.transposed(), y.data());
  for (Index j = 0; j < std::ssize(x); ++j) w.rows().set(0, j, x[j]);
  for (Index i = n - 1; i >= 0; --i) {
    for (Index j = 0; j < vectors; ++j) w.rows().store(i, j, mul(splat(y[i]), w.rows().load(0, j)));
  }
  return product;
}

template <class T>
HWY_NOINLINE void blocked(const CofactorTask& task, const Chunk& chunk) {
  const auto a = chunk.of<T>(task.a);
  const auto scales = chunk.of<T>(task.scale);
  const auto c = chunk.of<T>(task.c);
  const Index n = a.rows;
  const Workspace<T> work(n, n);
  const Workspace<T> result(n, n);
  const Scratch<std::int32_t> pivots(n);
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    load_whole(a.from(matrix), work);
    const std::int32_t info = factor_lu(work, n, n, pivots.data(), true, chunk.team);
    std::optional<ScaledProduct<T>> product =
        info == 0
            ? product_of_pivots(work, n, pivots.data())
            : singular_cofactors(a.from(matrix), work, pivots.data(), info - 1, result, chunk.team);
    bool in_range = product && !any<T>(product->out_of_range());
    if (in_range) {
      if (info == 0) {
        result.rows().set_identity(n, vectors_for<T>(n));
        solve_columns(Factors<T>::of_lu(work.scalars(), n, pivots.data()).transposed(), result, n,
                      0, chunk.team);
      }
      product->multiply(splat(scales.from(matrix).value(0, 0)));
      in_range = !any<T>(multiply_entries(result.rows(), n, vectors_for<T>(n), *product));
      result.store(c.from(matrix));
    }
    if (!in_range) redo_in_wider_type(task, chunk, matrix);
  }
}

template <class T, class Size>
HWY_NOINLINE void in_lanes(const CofactorTask& task, const Chunk& chunk, Size n) {
  const auto a = chunk.of<T>(task.a);
  const auto scales = chunk.of<T>(task.scale);
  const auto c = chunk.of<T>(task.c);
  LaneSolver<T, Size> solver(n, a, c, SolveTask::Form::general);
  LaneMatrix<T, Size, Size> result(n, n, Fetching::by_prefetcher);
  LaneMatrix<T, Fixed<1>, Fixed<1>> scale({}, {});
  for (const Group group : Groups<T>{chunk.count}) {
    solver.load_and_factor(a, group);
    ScaledProduct<T> product = product_of_pivots(solver.tile(), n, solver.pivots());
    const Mask<T> out_of_range = product.out_of_range();
    scale.load(scales, group);
    product.multiply(scale.tile()(0, 0));
    solver.invert(result.tile());
    const Mask<T> overflowed = multiply_entries(result.tile(), n, n, product);
    transpose_in_place(result.tile(), n);
    result.store(c, group);
    for_each_lane_in<T>(hn::Or(out_of_range, overflowed), group, [&](Index matrix) {
      constexpr int kCheapInWiderType = 8;
      n > kCheapInWiderType ? blocked<T>(task, chunk.only(matrix))
                            : redo_in_wider_type(task, chunk, matrix);
    });
  }
}

void compute(const CofactorTask& task, const Chunk& chunk) {
  with_type_and_real_order(task.a.dtype(), task.a.rows(), [&]<class T>(T, auto n) {
    fits_lanes(task.a) ? in_lanes<T>(task, chunk, n) : blocked<T>(task, chunk);
  });
}

void run_cofactors(const CofactorTask& task, const Context& context) {
  run_chunks(compute, task, solver_cost(task.a, task.c, product_work(task.a, task.c)), context);
}

}  // namespace

void add_det(KernelTable& table) {
  table.add(run);
  table.add(run_cofactors);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
