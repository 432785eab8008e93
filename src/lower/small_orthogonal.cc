// QR, the Hermitian eigenproblem and the SVD, as instructions.
#include "lower/small_matrix.h"
#include "ops/common/eigen.h"
#include "small/jacobi.h"

namespace lanewise::recorded {
namespace {

template <class T>
using Reals = Matrix<RealOf<T>>;

/// Repeats `sweep`, which changes a and v and returns the lanes that have converged, and doubts the
/// items that never do.
template <class T>
void iterate(Matrix<T>& a, Matrix<T>& v, FunctionRef<Mask<T>()> sweep) {
  Reals<T> unconverged(1, 1);
  const auto state = [&] {
    Words all;
    for (const Words& part : {a.words(), v.words(), unconverged.words()})
      all.insert(all.end(), part.begin(), part.end());
    return all;
  };
  Words carried = state();
  const auto restore = [&] { unconverged.read(v.read(a.read(carried))); };
  Recording::builder().repeat(kMostSweeps, carried, [&] {
    restore();
    const Mask<T> goes_on = hn::Not(sweep());
    unconverged(0, 0) = {hn::IfThenElseZero(goes_on, reals<T>(1))};
    std::ranges::copy(state(), carried.begin());
    return goes_on.id;
  });
  restore();
  doubt(hn::Gt(unconverged(0, 0).re, reals<T>(0)));
}

template <class T>
Results eigh(Matrix<T> a, bool with_vectors) {
  const int n = a.rows;
  const auto scaling = scale_hermitian(a.tile(), n, kRotatedSize<RealOf<T>>);
  Matrix<T> v = Matrix<T>::identity(n);
  const auto sweep = [&] {
    for_each_plane(n, [&](int p, int q) {
      const Rotation<T> rotation =
          n == 2 ? annihilate<true>(a.tile(), p, q) : annihilate<false>(a.tile(), p, q);
      rotate_hermitian(a.tile(), n, p, q, rotation);
      rotate_columns(v.tile(), n, p, q, rotation);
    });
  };
  sweep();  // outside the loop, the identity costs nothing
  if (n > 2) {
    iterate(a, v, [&] {
      a(2, 1) = splat(T{0});  // as each sweep leaves it
      return sweep(), is_diagonal(a.tile(), n);
    });
  }
  Reals<T> w(n, 1);
  for (int i = 0; i < n; ++i) w(i, 0) = {scaling.undo(a(i, i).re)};
  order_eigenpairs(w.packs.data(), v.tile(), n);
  return with_vectors ? Results{{w.words(), v.words()}} : Results{{w.words()}};
}

template <class T>
Matrix<T> product(const Matrix<T>& a, const Matrix<T>& b) {
  Matrix<T> c(a.rows, b.cols);
  assign(c.tile(), c.rows, c.cols, [&](Index i, Index j) {
    Pack<T> sum = splat(T{0});
    for (int k = 0; k < a.cols; ++k) sum = add_product(sum, a(i, k), b(k, j));
    return sum;
  });
  return c;
}

/// u vᴴ and v diag(s) vᴴ.
template <class T>
Results polar(const Matrix<T>& u, const Reals<T>& s, const Matrix<T>& vh) {
  const int n = u.rows;
  Matrix<T> scaled = vh;
  assign(scaled.tile(), n, n, [&](Index i, Index j) { return scale(vh(i, j), s(i, 0).re); });
  Matrix<T> p = product(vh.adjoint(), scaled);
  assign(p.tile(), n, n, [&](Index i, Index j) {
    return i == j ? from_real<T>(p(i, i).re) : i < j ? p(i, j) : conj(p(j, i));
  });
  return {{product(u, vh).words(), p.words()}};
}

/// The kernels go on to scale each column of the result by itself. That matters only to a column
/// of the matrix whose squares are close to underflow, which this doubts.
template <class T>
Scaling<RealOf<T>> scale_for_svd(Matrix<T>& a) {
  using Real = RealOf<T>;
  constexpr Real kEps = std::numeric_limits<Real>::epsilon();
  const int n = a.rows;
  const Matrix<T> given = a;
  const Scaling<Real> scaling = scale_block<T>(a.tile(), n, n, kOrthogonalisedSize<Real>);
  for (int j = 0; j < n; ++j) {
    Vec<T> size = abs1(given(0, j));
    for (int i = 1; i < n; ++i) size = hn::Add(size, abs1(given(i, j)));
    const Vec<T> least = reals<T>(kNegligibleSquare<Real> / kEps / kEps);
    doubt(hn::And(hn::Gt(size, reals<T>(0)), hn::Lt(column_squares(a.tile(), n, j), least)));
  }
  return scaling;
}

/// With svdvals and polar.
template <class T>
Results svd(const SmallStep& step, Matrix<T> b) {
  using Real = RealOf<T>;
  const int n = b.rows;
  const bool rotation = step.flags().rotation;
  const Scaling<Real> scaling = scale_for_svd(b);
  Matrix<T> v = Matrix<T>::identity(n);
  const auto sweep = [&] {
    for_each_plane(n, [&](int p, int q) {
      const Rotation<T> turn = orthogonalising(b.tile(), n, p, q);
      rotate_columns(b.tile(), n, p, q, turn);
      rotate_columns(v.tile(), n, p, q, turn);
    });
  };
  if (n > 2) sweep();
  iterate(b, v, [&] { return sweep(), has_orthogonal_columns(b.tile(), n); });

  Reals<T> s(n, 1);
  for (int j = 0; j < n; ++j) s(j, 0) = {hn::Neg(hn::Sqrt(column_squares(b.tile(), n, j)))};
  Matrix<T> u(n, n);
  order_singular_vectors(b.tile(), v.tile(), n, s.packs.data(), !step.is(ops::polar), rotation);
  find_left_vectors(b.tile(), n, s.packs.data(), rotation, u.tile());
  for (Pack<Real>& value : s.packs) value = {scaling.undo(hn::Neg(value.re))};
  if (step.is(ops::svdvals)) return {{s.words()}};
  Matrix<T> vh = v.adjoint();
  if (step.is(ops::polar)) {
    doubt(hn::IsInf(s(0, 0).re));  // p may yet be finite
    return polar(u, s, vh);
  }
  if constexpr (kIsComplex<T>) {
    for (Pack<T>& entry : vh.packs) entry.im = hn::Add(entry.im, reals<T>(0));  // no -0
  }
  return {{u.words(), s.words(), vh.words()}};
}

/// Of a matrix that is not wide.
template <class T>
Results qr(Matrix<T> a, const Flags& flags) {
  const int m = a.rows, n = a.cols;
  const int width = flags.mode == QrMode::complete ? m : n;
  Reals<T> units(n, 1), beta(n, 1);
  Matrix<T> tau(n, 1), q(m, flags.mode == QrMode::r ? 0 : width), r(width, n);
  scale_columns(a.tile(), m, n, kReflectedSize<RealOf<T>>, units.packs.data());
  reflect_panel(a.columns(), n, m, m, tau.packs.data(), beta.packs.data());
  reflect_each_back(a.columns(), tau.packs.data(), n, m, q.columns(), q.cols, true);
  const Pack<T> zero = splat(T{0});  // which as an addend leaves no -0
  for (int k = 0; k < n; ++k) {
    const Vec<T> sign =
        flags.signs == QrTask::Signs::nonnegative ? sign_of<T>(beta(k, 0).re) : reals<T>(1);
    a(k, k) = from_real<T>(beta(k, 0).re);
    for (int j = k; j < n; ++j) r(k, j) = add_scaled(zero, a(k, j), hn::Mul(sign, units(j, 0).re));
    for (int i = 0; i < m && k < q.cols; ++i) q(i, k) = add_scaled(zero, q(i, k), sign);
  }
  return {{q.words(), r.words()}};
}

template <class T>
Results inlined(const SmallStep& step) {
  const Flags& flags = step.flags();
  const Matrix<T> a = step.input<T>(0);
  if (step.is(ops::qr)) {
    const bool pays = a.cols <= a.rows && a.rows <= (kIsComplex<T> ? 4 : 8);
    return pays && flags.signs != QrTask::Signs::lapack_or_nan ? qr(a, flags) : Results();
  }
  if (a.rows != a.cols || a.rows > cpu::cutoffs::kUnrolled) return {};
  if (step.is(ops::eigh) || step.is(ops::eigvalsh))
    return eigh(read_below(a, flags), step.is(ops::eigh));
  return kIsComplex<T> && a.rows > cpu::cutoffs::kUnrolledComplex ? Results() : svd(step, a);
}

}  // namespace

Results inline_orthogonal(const SmallStep& step) {
  return step.with_type(
      {&ops::qr, &ops::eigh, &ops::eigvalsh, &ops::svd, &ops::svdvals, &ops::polar},
      [&]<class T>(T) { return inlined<T>(step); });
}

}  // namespace lanewise::recorded
