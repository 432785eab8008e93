// The derivatives of solves from given factors, with a matrix in each lane.
//
// With the system as lower times upper, y = lower⁻¹ b, x = upper⁻¹ y, z = upper⁻ᴴ g and
// w = lower⁻ᴴ z. The gradient of b is w, that of lower -w yᴴ, and that of upper -z xᴴ.
#include "backends/cpu/lanes/solver.h"
#include "backends/cpu/lanes/vjp.h"
#include "backends/cpu/ops/solve/backward.h"
#include "lanewise/backward_tasks.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T, class Size, class Cols>
class Backward {
 public:
  HWY_INLINE Backward(const FactoredVjpTask& task, Size n, Cols cols)
      : factors_(n, n),
        y_(n, cols),
        x_(n, cols),
        z_(n, cols),
        w_(n, cols),
        n_(n),
        cols_(cols),
        is_lu_(task.form == SolveTask::Form::lu),
        transposed_(task.transposed) {}

  HWY_INLINE void run(const FactoredVjpTask& task, const Chunk& chunk) {
    const auto a = chunk.of<T>(task.a);
    const auto swaps = chunk.of<std::int32_t>(task.pivots);
    const auto b = chunk.of<T>(task.b);
    const auto g = chunk.of<T>(task.g);
    const auto ga = chunk.of<T>(task.ga);
    const auto gb = chunk.of<T>(task.gb);
    for (const Group group : Groups<T>{chunk.count}) {
      Pivots<T, Size> pivots;
      factors_.load(a, group, is_lu_ ? std::nullopt : std::optional(Triangle::lower));
      Mask<T> failed = greater<T>(first_zero_pivot(factors_.tile(), n_), ints<T>(0));
      if (is_lu_) failed = hn::Or(failed, load_pivots(swaps, group, n_, n_, pivots));
      y_.load(b, group);
      z_.load(g, group);
      const Mask<T> masked = zero_lanes(z_.tile(), n_, cols_);
      // aᵀ = uᵀ lᵀ pᵀ, so there the swaps come last, and in the adjoint system first.
      if (is_lu_) permute_rows(pivots.at, n_, (transposed_ ? z_ : y_).tile(), cols_, false);
      solve();
      set_gradient();
      factors_.store(ga, group);
      if (gb) {
        if (is_lu_ && !transposed_) permute_rows(pivots.at, n_, w_.tile(), cols_, true);
        w_.store(gb, group);
      }
      for_each_lane_in<T>(hn::Or(failed, masked), group, [&](Index matrix) LANEWISE_LAMBDA {
        const Spilled<IntTag<T>> is_masked(select_ints<T>(masked, ints<T>(1), ints<T>(0)));
        overwrite(is_masked[matrix - group.first] != 0 ? T{0} : not_a_number<T>(), ga.from(matrix),
                  gb.from(matrix), is_lu_);
      });
    }
  }

 private:
  HWY_NOINLINE static void overwrite(T value, Strided<T> ga, Strided<T> gb, bool is_lu) {
    for (Index i = 0; i < ga.rows; ++i) ga.block(i, 0, 1, is_lu ? ga.cols : i + 1).fill(value);
    if (gb) gb.fill(value);
  }

  template <class Visit>
  HWY_INLINE void for_each_below(Visit visit) const {
    repeat(n_, [&](int i) LANEWISE_LAMBDA {
      for (int j = 0; j < i; ++j) visit(i, j);
    });
  }

  /// Makes y and x of b, and z and w of g. The diagonal belongs to both triangles of a Cholesky
  /// factorisation, and to one of an LU.
  HWY_INLINE void solve() {
    const Tile<T> t = factors_.tile();
    Reciprocals<T, Size> plain;
    plain.compute(t, n_);
    Reciprocals<T, Size> conjugated;
    if constexpr (kIsComplex<T>) {
      for (int k = 0; k < n_; ++k)
        conjugated.at[k] = {plain.at[k].factor, conj(plain.at[k].inverse)};
    }
    const Reciprocal<T>* const adjoint = kIsComplex<T> ? conjugated.at : plain.at;
    const auto both = [&](Tile<T> first, Tile<T> second, Diagonal<T> lower, Diagonal<T> upper)
                          LANEWISE_LAMBDA {
                            substitute(t, n_, Triangle::lower, lower, first, cols_);
                            assign(second, n_, cols_, first);
                            substitute(t, n_, Triangle::upper, upper, second, cols_);
                          };
    if (!is_lu_) for_each_below([&](int i, int j) LANEWISE_LAMBDA { t(j, i) = conj(t(i, j)); });
    if (transposed_) transpose_in_place(t, n_);
    const bool unit_lower = is_lu_ && !transposed_;
    both(y_.tile(), x_.tile(), {unit_lower, plain.at}, {transposed_, is_lu_ ? plain.at : adjoint});
    if (is_lu_) {
      transpose_in_place(t, n_);
      conjugate_in_place(t, n_, n_);
    }
    both(z_.tile(), w_.tile(), {transposed_, is_lu_ ? adjoint : plain.at}, {unit_lower, adjoint});
  }

  /// In the place of the factors.
  HWY_INLINE void set_gradient() {
    const auto less = [&](Pack<T> sum, Tile<T> left, int i, Tile<T> right, int j) LANEWISE_LAMBDA {
      repeat(cols_,
             [&](int k) LANEWISE_LAMBDA { sum = sub_conj_product(sum, right(j, k), left(i, k)); });
      return sum;
    };
    const Pack<T> zero = splat(T{0});
    const Tile<T> t = factors_.tile();
    const auto of_lower = [&, w = w_.tile(), y = y_.tile()](int i, int j)
                              LANEWISE_LAMBDA { return less(zero, w, i, y, j); };
    const auto of_upper = [&, z = z_.tile(), x = x_.tile()](int i, int j)
                              LANEWISE_LAMBDA { return less(zero, z, i, x, j); };
    if (!is_lu_) {
      repeat(n_, [&](int i) LANEWISE_LAMBDA {
        for (int j = 0; j <= i; ++j) {
          t(j, i) = zero;
          t(i, j) = add(of_lower(i, j), conj(of_upper(j, i)));
        }
      });
      return;
    }
    for_each_below([&](int i, int j) LANEWISE_LAMBDA {
      t(i, j) = of_lower(i, j);
      t(j, i) = of_upper(j, i);
    });
    repeat(n_,
           [&](int i) LANEWISE_LAMBDA { t(i, i) = transposed_ ? of_lower(i, i) : of_upper(i, i); });
    if (transposed_) transpose_in_place(t, n_);
  }

  LaneMatrix<T, Size, Size> factors_;
  LaneMatrix<T, Size, Cols> y_, x_, z_, w_;
  Size n_;
  Cols cols_;
  bool is_lu_, transposed_;
};

template <class T, class Size, class Cols>
HWY_NOINLINE void in_lanes(const FactoredVjpTask& task, const Chunk& chunk, Size n, Cols cols) {
  Backward<T, Size, Cols>(task, n, cols).run(task, chunk);
}

void compute(const FactoredVjpTask& task, const Chunk& chunk) {
  const auto cols = static_cast<int>(task.g.cols());
  const auto n = static_cast<int>(task.g.rows());
  with_type_and_real_order(
      task.g.dtype(), cols == 1 ? n : 0, [&]<class T, class Size>(T, Size order) {
        if constexpr (kIsFixed<Size>) {
          in_lanes<T>(task, chunk, order, Fixed<1>());
        } else if constexpr (kIsComplex<T>) {
          in_lanes<T>(task, chunk, n, cols);
        } else {
          cols == 1 ? in_lanes<T>(task, chunk, n, Fixed<1>()) : in_lanes<T>(task, chunk, n, cols);
        }
      });
}

bool run(const FactoredVjpTask& task, const Context& context) {
  return try_backward(compute, task, largest_order_for(task.g), 3 * product_work(task.a, task.g),
                      context);
}

}  // namespace

void add_factored_backward(KernelTable& table) { table.add(run); }

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
