// The SVD of a small matrix, as instructions.
#include "lower/small_factors.h"
#include "small/svd.h"

namespace lanewise::recorded {
namespace {

/// The kernels go on to scale each column of the result by itself. That matters only to a column
/// whose squares are close to underflow, which this doubts unless it guards.
template <class T>
Scaling<RealOf<T>> scale_matrix(Matrix<T>& a) {
  using Real = RealOf<T>;
  if (guards()) return scale_block<T>(a.tile(), a.rows, a.cols, kOrthogonalisedSize<Real> / 16);
  std::vector<Vec<T>> sizes(a.cols, {ssa::kZero});
  Vec<T> total{ssa::kZero};
  for (int j = 0; j < a.cols; ++j) {
    for (int i = 0; i < a.rows; ++i) sizes[j] = hn::Add(sizes[j], abs1(a(i, j)));
    total = hn::Add(total, sizes[j]);
  }
  constexpr Real kEps = std::numeric_limits<Real>::epsilon();
  const Vec<T> least = hn::Mul(
      total, reals<T>(std::sqrt(kNegligibleSquare<Real>) / kEps / kOrthogonalisedSize<Real>));
  for (const Vec<T>& size : sizes) doubt(hn::And(hn::Gt(size, reals<T>(0)), hn::Lt(size, least)));
  const Scaling<Real> scaling{
      scaling_for(total, kOrthogonalisedSize<Real>),
      usual_lanes(hn::Le(total, reals<T>(std::numeric_limits<Real>::max())))};
  for (Pack<T>& entry : a.packs) entry = scaling.apply(entry);
  return scaling;
}

/// The columns of b = a v, under `FastRotation`s.
template <class T>
struct Columns {
  explicit Columns(Matrix<T> a)
      : n(a.rows), b(std::move(a)), v(Matrix<T>::identity(n)), gram(n, n), weights(n, 1) {
    std::ranges::fill(weights.packs, splat(RealOf<T>{1}));
    for (int j = 0; j < n; ++j) measure(j);
  }

  [[nodiscard]] Vec<T> squares(int j) const { return gram(j, j).re; }

  /// Makes the columns p < q orthogonal. `two` is 2, or 0 to leave them as they are.
  void rotate(int p, int q, Vec<T> two) {
    const auto rotation =
        FastRotation<T>::of(squares(p), gram(q, p), squares(q), weights.packs.data(), p, q, two);
    rotate_columns(b.tile(), n, p, q, rotation);
    rotate_columns(v.tile(), n, p, q, rotation);
    measure(p);
    measure(q);
    rotation.reweigh(weights.packs.data(), p, q);
  }

  /// Brings a row and column of `gram` up to date. What is not read costs nothing.
  void measure(int j) {
    gram(j, j) = from_real<T>(column_squares(b.tile(), n, j));
    for (int k = 0; k < n; ++k) {
      const int p = std::min(j, k), q = std::max(j, k);
      if (p < q) gram(q, p) = column_product(b.tile(), n, q, p);
    }
  }

  int n;
  Matrix<T> b, v;
  Matrix<T> gram;  ///< the lower triangle of bᴴ b
  Reals<T> weights;
};

template <class T>
void orthogonalise(Columns<T>& x) {
  std::vector<std::pair<int, int>> planes;
  for_each_plane(x.n, [&](int p, int q) { planes.emplace_back(p, q); });
  // A sweep comes before the loop, where the identity costs nothing. A 3 x 3 in double precision
  // commonly needs 8 or 11 rotations, so it takes two more there.
  const int untested = x.n == 3 && sizeof(RealOf<T>) == 8 ? 5 : static_cast<int>(planes.size());
  for (int k = 0; k < untested; ++k) {
    x.rotate(planes[0].first, planes[0].second, reals<T>(2));
    std::ranges::rotate(planes, planes.begin() + 1);
  }
  if (x.n <= 2) return;
  const auto sweep = [&](Vec<T> two) {
    for (const auto& [p, q] : planes) x.rotate(p, q, two);
    Mask<T> all = is_zero(splat(T{0}));
    // The last pair has just been made orthogonal, to the rounding of the longer.
    for (const auto& [p, q] : std::span(planes).first(planes.size() - 1))
      all = hn::And(all, are_orthogonal(x.squares(p), x.gram(q, p), x.squares(q)));
    return all;
  };
  iterate<T>(2, sweep, x.b, x.v, x.gram, x.weights);
}

/// `find_left_vectors` for a real 3 x 3, by Gram and Schmidt's step and a cross product.
template <class T>
void find_three_left_vectors(Matrix<T> b, Pack<T>* s, bool rotation, Matrix<T>& u) {
  const Vec<T> zero = reals<T>(0), least = reals<T>(kNegligibleSquare<T>);
  const auto normalise = [&](int j) {
    const Vec<T> factor = inverse_root<T>(column_squares(b.tile(), 3, j));
    for (int i = 0; i < 3; ++i) u(i, j) = b(i, j) = add_scaled({zero}, b(i, j), factor);
  };
  b(0, 0) = select(hn::Eq(s[0].re, zero), splat(T{1}), b(0, 0));
  normalise(0);

  // A second column that leans on the first is only rounding, and any normal to that will do.
  const Pack<T> along = column_product(b.tile(), 3, 0, 1);
  const Mask<T> is_sound = hn::Lt(hn::MulAdd(hn::Add(along.re, along.re), along.re, least),
                                  column_squares(b.tile(), 3, 1));
  const Mask<T> avoids_last = hn::Lt(abs1(b(2, 0)), abs1(b(0, 0)));
  const Vec<T> normal[] = {hn::IfThenElseZero(avoids_last, b(1, 0).re),
                           hn::Neg(hn::IfThenElse(avoids_last, b(0, 0).re, b(2, 0).re)),
                           hn::IfThenZeroElse(avoids_last, b(1, 0).re)};
  for (int i = 0; i < 3; ++i)
    b(i, 1) = select(is_sound, sub_product(b(i, 1), along, b(i, 0)), {normal[i]});
  normalise(1);

  Pack<T> last{zero};  // of the triangle uᵀ b
  for (int i = 0; i < 3; ++i) {
    const int j = (i + 1) % 3, k = (i + 2) % 3;
    u(i, 2) = sub_product(add_product({zero}, u(j, 0), u(k, 1)), u(k, 0), u(j, 1));
    last = add_product(last, u(i, 2), b(i, 2));
  }
  const Vec<T> sign = sign_of<T>(last.re);
  if (rotation) s[2] = scale(s[2], sign);
  for (int i = 0; i < 3 && !rotation; ++i) u(i, 2) = add_scaled({zero}, u(i, 2), sign);
}

/// u vᴴ and v diag(s) vᴴ.
template <class T>
Results polar(const Matrix<T>& u, const Reals<T>& s, const Matrix<T>& vh) {
  const int n = vh.cols;
  Matrix<T> scaled = vh;
  assign(scaled.tile(), vh.rows, n, [&](Index i, Index j) { return scale(vh(i, j), s(i, 0).re); });
  Matrix<T> p = product(vh.adjoint(), scaled);
  assign(p.tile(), n, n, [&](Index i, Index j) {
    return i == j ? from_real<T>(p(i, i).re) : i < j ? p(i, j) : conj(p(j, i));
  });
  return {{product(u, vh).words(), p.words()}};
}

/// Brings the columns to a length of 1, whatever theirs are, and returns those.
template <class T>
Reals<T> normalise_columns(Matrix<T>& b) {
  using Real = RealOf<T>;
  Reals<T> lengths(b.cols, 1);
  scale_columns(b.tile(), b.rows, b.cols, Real{1}, lengths.packs.data());
  for (int j = 0; j < b.cols; ++j) {
    const Vec<T> length = hn::Sqrt(column_squares(b.tile(), b.rows, j));
    const Vec<T> factor = hn::Div(reals<T>(1), hn::Max(length, reals<T>(kNegligibleSquare<Real>)));
    for (int i = 0; i < b.rows; ++i) b(i, j) = scale(b(i, j), factor);
    lengths(j, 0) = scale(lengths(j, 0), length);
  }
  return lengths;
}

template <class T>
Svd<T> of_square(Matrix<T> a, bool rotation, bool fixes_signs) {
  using Real = RealOf<T>;
  const int n = a.rows;
  const Scaling<Real> scaling = scale_matrix(a);
  Columns<T> x(std::move(a));
  orthogonalise(x);

  Reals<T> s = guards() ? normalise_columns(x.b) : Reals<T>(n, 1);  // negated until they are sorted
  for (int j = 0; j < n; ++j) {
    const Vec<T> to_unit = inverse_root<Real>(x.weights(j, 0).re);
    s(j, 0) = {hn::Mul(guards() ? s(j, 0).re : hn::Sqrt(x.squares(j)), hn::Neg(to_unit))};
    for (int i = 0; i < n; ++i) x.v(i, j) = add_scaled(splat(T{0}), x.v(i, j), to_unit);
  }
  order_singular_vectors(x.b.tile(), x.v.tile(), n, s.packs.data(), fixes_signs, rotation);
  Matrix<T> u(n, n);
  if (kIsComplex<T> || n != 3) {
    find_left_vectors(x.b.tile(), n, s.packs.data(), rotation, u.tile());
  } else if constexpr (!kIsComplex<T>) {
    find_three_left_vectors(x.b, s.packs.data(), rotation, u);
  }
  for (Pack<Real>& value : s.packs) value = {scaling.undo(hn::Neg(value.re))};
  return {u, s, x.v};
}

/// From the SVD of the r of its QR.
template <class T>
Svd<T> of_tall(Matrix<T> a, bool is_full, bool fixes_signs) {
  const int m = a.rows, n = a.cols;
  const auto scaling = scale_block<T>(a.tile(), m, n, kReflectedSize<RealOf<T>>);
  auto [q, r] = Qr<T>::of(a, {.mode = is_full ? QrMode::complete : QrMode::reduced});
  auto [u, s, v] = of_square(r.corner(n, n), false, fixes_signs);
  assign(q.tile(), m, n, product(q.corner(m, n), u));
  for (auto& value : s.packs) value = {scaling.undo(value.re)};
  return {q, s, v};
}

template <class T>
Results inlined(const SmallStep& step) {
  const Matrix<T> a = step.input<T>(0);
  if (std::min(a.rows, a.cols) > Svd<T>::kLargest || (a.rows != a.cols && !guards())) return {};
  const auto [u, s, v] = Svd<T>::of(a, step.flags(), !step.is(ops::polar));
  if (step.is(ops::svdvals)) return {{s.words()}};
  Matrix<T> vh = v.adjoint();
  if (step.is(ops::polar)) return polar(u, s, vh);
  if constexpr (kIsComplex<T>) {
    for (Pack<T>& entry : vh.packs) entry.im = hn::Add(entry.im, reals<T>(0));  // no -0
  }
  return {{u.words(), s.words(), vh.words()}};
}

}  // namespace

template <class T>
Svd<T> Svd<T>::of(const Matrix<T>& a, const Flags& flags, bool fixes_signs) {
  if (a.rows == a.cols) return of_square(a, flags.rotation, fixes_signs);
  if (a.rows > a.cols) return of_tall(a, flags.full_matrices, fixes_signs);
  auto [v, s, u] = of_tall(a.adjoint(), flags.full_matrices, false);
  for (int j = 0; j < v.cols && fixes_signs; ++j) {
    const Pack<T> turn = fix_sign<T>(v.tile().from(0, j), v.rows);
    for (int i = 0; i < u.rows && j < u.cols; ++i)
      u(i, j) = add_product(splat(T{0}), u(i, j), turn);
  }
  return {u, s, v};
}

template struct Svd<float>;
template struct Svd<double>;
template struct Svd<std::complex<float>>;
template struct Svd<std::complex<double>>;

Results inline_svd(const SmallStep& step) {
  return step.with_type({&ops::svd, &ops::svdvals, &ops::polar},
                        [&]<class T>(T) { return inlined<T>(step); });
}

}  // namespace lanewise::recorded
