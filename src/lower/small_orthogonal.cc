// QR and the Hermitian eigenproblem, as instructions.
#include "lower/small_factors.h"
#include "ops/common/eigen.h"
#include "small/jacobi.h"
#include "small/reflectors.h"

namespace lanewise::recorded {
namespace {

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
  const auto tested_sweep = [&](Vec<T> /*pace*/) {
    a(2, 1) = splat(T{0});  // as each sweep leaves it
    sweep();
    return is_diagonal(a.tile(), n);
  };
  if (n > 2) iterate<T>(1, tested_sweep, a, v);
  Reals<T> w(n, 1);
  for (int i = 0; i < n; ++i) w(i, 0) = {scaling.undo(a(i, i).re)};
  order_eigenpairs(w.packs.data(), v.tile(), n);
  return with_vectors ? Results{{w.words(), v.words()}} : Results{{w.words()}};
}

template <class T>
Results inlined(const SmallStep& step) {
  const Flags& flags = step.flags();
  const Matrix<T> a = step.input<T>(0);
  if (step.is(ops::qr)) {
    const bool pays = a.cols <= a.rows && a.rows <= (kIsComplex<T> ? 4 : 8);
    if (!pays || flags.signs == QrTask::Signs::lapack_or_nan) return {};
    const auto [q, r] = Qr<T>::of(a, flags);
    return {{q.words(), r.words()}};
  }
  return a.rows > cpu::cutoffs::kUnrolled ? Results()
                                          : eigh(read_below(a, flags), step.is(ops::eigh));
}

}  // namespace

template <class T>
Qr<T> Qr<T>::of(Matrix<T> a, const Flags& flags) {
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
  return {q, r};
}

template struct Qr<float>;
template struct Qr<double>;
template struct Qr<std::complex<float>>;
template struct Qr<std::complex<double>>;

Results inline_orthogonal(const SmallStep& step) {
  return step.with_type({&ops::qr, &ops::eigh, &ops::eigvalsh},
                        [&]<class T>(T) { return inlined<T>(step); });
}

}  // namespace lanewise::recorded
