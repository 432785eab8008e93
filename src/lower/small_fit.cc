// Least squares, the pseudo-inverse and the rank, as instructions for a program that guards.
#include "lower/small_factors.h"
#include "lower/small_lu.h"
#include "ops/common/least_squares.h"

namespace lanewise::recorded {
namespace {

/// The right-hand sides, each scaled on its own, and their coordinates c in a basis of the range.
template <class T>
struct Sides {
  /// Without a `b` they are the identity's.
  explicit Sides(const SmallStep& step)
      : b(step.is(ops::lstsq) ? step.input<T>(1)
                              : Matrix<T>::identity(static_cast<int>(step.step.inputs[0].rows()))),
        units(b.cols, 1) {
    scale_columns(b.tile(), b.rows, b.cols, RealOf<T>{1}, units.packs.data());
  }

  /// The squared norms of b - basis c.
  [[nodiscard]] Words residuals(const Matrix<T>& basis, const Matrix<T>& c) const {
    const Matrix<T> fitted = product(basis, c);
    Reals<T> squares(b.cols, 1);
    for (int j = 0; j < b.cols; ++j) {
      Vec<T> total{ssa::kZero};
      for (int i = 0; i < b.rows; ++i) {
        const Pack<T> rest = sub_scaled(b(i, j), fitted(i, j), reals<T>(1));
        total = add_real_product(total, rest, rest);
      }
      squares(j, 0) = rescale(Pack<RealOf<T>>{total}, units(j, 0).re, units(j, 0).re);
    }
    return squares.words();
  }

  /// `factor(i)` is what column i of the matrix was multiplied by.
  template <class Factor>
  [[nodiscard]] Words unscaled(Matrix<T> x, Factor factor) const {
    assign(x.tile(), x.rows, x.cols,
           [&](Index i, Index j) { return rescale(x(i, j), units(j, 0).re, factor(i)); });
    return x.words();
  }

  Matrix<T> b;
  Reals<T> units;
};

/// For a matrix of full rank that is not wide.
template <class T>
Results by_qr(const SmallStep& step, Matrix<T> a) {
  Reals<T> units(a.cols, 1);
  scale_columns(a.tile(), a.rows, a.cols, RealOf<T>{1}, units.packs.data());
  const Sides<T> sides(step);
  const auto [q, r] = Qr<T>::of(a);
  fail<RealOf<T>>({Recording::builder().take_doubts()}, 1);
  check_divisors(r);
  const Matrix<T> c = product(q.adjoint(), sides.b);
  Matrix<T> x = c;
  substitute(r, Triangle::upper, false, x, Division::direct);
  return {{sides.unscaled(x, [&](Index i) { return hn::Div(reals<T>(1), units(i, 0).re); }),
           sides.residuals(q, c),
           {ints<T>(a.cols).id}}};
}

template <class T>
Results by_svd(const SmallStep& step, Matrix<T> a) {
  const auto scaling = scale_block<T>(a.tile(), a.rows, a.cols, RealOf<T>{1});
  const Svd<T> svd = Svd<T>::of(a, {}, false);
  const Vec<T> rtol = reals<T>(static_cast<RealOf<T>>(cut_off(step.flags(), step.step.inputs[0])));
  const auto is_kept = [&](Index k) {
    return hn::Gt(svd.s(k, 0).re, hn::Mul(rtol, svd.s(0, 0).re));
  };
  Ints<T> rank = ints<T>(0);
  for (int k = 0; k < svd.s.rows; ++k) rank = select_ints<T>(is_kept(k), ints<T>(k + 1), rank);
  if (step.is(ops::matrix_rank)) return {{Words{rank.id}}};

  const Sides<T> sides(step);
  Matrix<T> c = product(svd.u.adjoint(), sides.b);
  Matrix<T> weights = c;
  for (int k = 0; k < c.rows; ++k) {
    const Vec<T> value = hn::IfThenElse(is_kept(k), svd.s(k, 0).re, reals<T>(1));
    for (int j = 0; j < c.cols; ++j) {
      Pack<T>& weight = weights(k, j) = c(k, j) = select(is_kept(k), c(k, j), splat(T{0}));
      weight.re = hn::Div(weight.re, value);
      if constexpr (kIsComplex<T>) weight.im = hn::Div(weight.im, value);
    }
  }
  const Words x = sides.unscaled(product(svd.v, weights), [&](Index) { return scaling.factor; });
  if (step.is(ops::pinv)) return {{x}};
  return {{x, sides.residuals(svd.u, c), {rank.id}}};
}

template <class T>
Results inlined(const SmallStep& step) {
  const Matrix<T> a = step.input<T>(0);
  if (!guards() || step.flags().hermitian) return {};
  if (step.flags().rank == Rank::full)
    return a.cols <= a.rows && a.cols <= kLargestOrder<T> ? by_qr(step, a) : Results();
  return std::min(a.rows, a.cols) <= Svd<T>::kLargest ? by_svd(step, a) : Results();
}

}  // namespace

Results inline_fit(const SmallStep& step) {
  return step.with_type({&ops::lstsq, &ops::pinv, &ops::matrix_rank},
                        [&]<class T>(T) { return inlined<T>(step); });
}

}  // namespace lanewise::recorded
