// Determinants and cofactors, as instructions.
#include <numbers>

#include "lower/elementary.h"
#include "lower/small_lu.h"

namespace lanewise::recorded {
namespace {

using ssa::Opcode;

template <class T>
Words words_of(Pack<T> scalar) {
  Matrix<T> x(1, 1);
  x(0, 0) = scalar;
  return x.words();
}

template <class T>
Vec<T> value_of(EntryFunction function, Vec<T> x, Vec<T> y = {ssa::kNone}) {
  return {record_function(Recording::builder(), function, x.id, y.id)};
}

// The usual way, for matrices whose pivots are moderate.

/// Numbers whose product is the determinant, each that of a run of pivots. Where none is doubted
/// they are normal, and what underflowed in a multiplier is below the rounding of any pivot.
template <class T>
std::vector<Pack<T>> runs_of_pivots(const Lu<T>& lu) {
  constexpr int kRun = sizeof(RealOf<T>) == 4 ? 3 : 8;
  constexpr RealOf<T> kLeastPivot = sizeof(RealOf<T>) == 4 ? 0x1p-40 : 0x1p-120;
  const int n = lu.factors.rows;
  std::vector<Pack<T>> runs((n - 1) / kRun + 1, splat(T{1}));
  Vec<T> least = abs1(lu.signed_pivot(0));
  Vec<T> sum{ssa::kZero};  // finite only if u is well within range, and no run has overflowed
  for (int k = 0; k < n; ++k) {
    const Pack<T> pivot = lu.signed_pivot(k);
    runs[k / kRun] = mul(runs[k / kRun], pivot);
    if (k > 0) least = hn::Min(least, abs1(pivot));
    for (int j = k + 1; j < n; ++j) sum = add_real_product(sum, lu.factors(k, j), lu.factors(k, j));
  }
  for (const Pack<T>& run : runs) sum = hn::Add(sum, abs1(run));
  usual_lanes(hn::Gt(least, reals<T>(kLeastPivot)));
  usual_lanes(hn::Le(sum, reals<T>(Limits<T>::max())));
  return runs;
}

template <class T>
Pack<T> determinant(const Lu<T>& lu) {
  const std::vector<Pack<T>> runs = runs_of_pivots(lu);
  Pack<T> product = runs[0];
  for (const Pack<T>& run : std::span(runs).subspan(1)) {
    product = mul(product, run);
    usual_lanes(hn::Ge(abs1(product), reals<T>(Limits<T>::min())));
    usual_lanes(hn::IsFinite(abs1(product)));
  }
  return product;
}

/// The words of the sign, and then that of the logarithm.
template <class T>
Words slogdet(const Lu<T>& lu) {
  Pack<T> sign = splat(T{1});
  Vec<T> log_abs{ssa::kZero};
  for (Pack<T> run : runs_of_pivots(lu)) {
    const Vec<T> size = modulus(run);
    log_abs = hn::Add(log_abs, value_of<T>(EntryFunction::log, size));
    if constexpr (kIsComplex<T>) {
      sign = mul(sign, {hn::Div(run.re, size), hn::Div(run.im, size)});
    } else {
      sign = mul(sign, {hn::CopySign(reals<T>(1), run.re)});
    }
  }
  Words words = words_of(sign);
  words.push_back(log_abs.id);
  return words;
}

/// det(a) a⁻ᵀ, which is accurate however nearly singular a is, as both come from one LU.
template <class T>
Words cofactor(const Lu<T>& lu) {
  const Pack<T> factor = determinant(lu);
  Matrix<T> c = lu.inverse().transposed();
  Recording::builder().doubt_unless_finite(c.words());
  for (Pack<T>& entry : c.packs) entry = mul(entry, factor);
  return c.words();
}

// The careful way, for a program that guards. Exponents are kept apart, as real numbers.

/// Of the larger part. That of zero is minus infinity.
template <class T>
Vec<T> exponent_of(Pack<T> x) {
  Largest<T> largest;
  largest.see(x);
  return {Recording::builder().typed(Opcode::logb, largest.value().id)};
}

template <class T>
Vec<T> finite_or_zero(Vec<T> x) {
  return hn::IfThenElseZero(hn::IsFinite(x), x);
}

template <class T>
Pack<T> ldexp(Pack<T> x, Vec<T> exponent) {
  x.re.id = Recording::builder().typed(Opcode::ldexp, x.re.id, exponent.id);
  if constexpr (kIsComplex<T>)
    x.im.id = Recording::builder().typed(Opcode::ldexp, x.im.id, exponent.id);
  return x;
}

/// The LU of a matrix whose rows, and then columns, are divided by 2 to their shifts.
template <class T>
struct Equilibrated {
  explicit Equilibrated(Matrix<T> a) : lu(Lu<T>::of(scaled(std::move(a)))) {}

  Matrix<T> scaled(Matrix<T> a) {
    const int n = a.rows;
    const auto shift_of = [&](auto exponent_at) {
      Vec<T> largest = exponent_at(0);
      for (int k = 1; k < n; ++k) largest = hn::Max(largest, exponent_at(k));
      largest = finite_or_zero<T>(largest);
      total = hn::Add(total, largest);
      return largest;
    };
    for (int i = 0; i < n; ++i)
      rows.push_back(shift_of([&](int j) { return exponent_of(a(i, j)); }));
    for (int j = 0; j < n; ++j)
      cols.push_back(shift_of([&](int i) { return hn::Sub(exponent_of(a(i, j)), rows[i]); }));
    assign(a.tile(), n, n,
           [&](Index i, Index j) { return ldexp(a(i, j), hn::Neg(hn::Add(rows[i], cols[j]))); });
    return a;
  }

  std::vector<Vec<T>> rows, cols;
  Vec<T> total{ssa::kZero};
  Lu<T> lu;
};

template <class T>
Words careful_determinant(const Matrix<T>& a, bool takes_logarithm) {
  const Equilibrated<T> scaled(a);
  Pack<T> mantissa = splat(T{1});
  Vec<T> exponent = scaled.total;
  for (int k = 0; k < a.rows; ++k) {
    const Pack<T> pivot = scaled.lu.signed_pivot(k);
    const Vec<T> own = finite_or_zero<T>(exponent_of(pivot));
    mantissa = mul(mantissa, ldexp(pivot, hn::Neg(own)));
    exponent = hn::Add(exponent, own);
  }
  mantissa = select(is_zero(mantissa), splat(T{0}), mantissa);  // never -0
  if (!takes_logarithm) return words_of(ldexp(mantissa, exponent));
  const Vec<T> size = modulus(mantissa);
  Words words = words_of(mantissa);
  for (ssa::Id& part : words) part = value_of<T>(EntryFunction::direction, {part}, size).id;
  words.push_back(hn::MulAdd(exponent, reals<T>(std::numbers::ln2_v<RealOf<T>>),
                             value_of<T>(EntryFunction::log, size))
                      .id);
  return words;
}

/// adj(u) for the upper triangle, with no division, so that it is right at any rank. With d the
/// diagonal, entry (i, j) is y(i) times the product of the d that lie outside i to j, where
/// y(j) = 1 and y(i) = -Σ u(i, k) y(k) d(i + 1) ... d(k - 1).
template <class T>
Matrix<T> upper_adjugate(const Matrix<T>& u) {
  const int n = u.rows;
  Matrix<T> x(n, n);
  for (int j = 0; j < n; ++j) {
    x(j, j) = splat(T{1});
    for (int i = j - 1; i >= 0; --i) {
      for (int k = j; k > i; --k) x(i, j) = sub_product(mul(x(i, j), u(k, k)), u(i, k), x(k, j));
    }
    Pack<T> outside = splat(T{1});
    for (int k = j + 1; k < n; ++k) outside = mul(outside, u(k, k));
    for (int i = 0; i <= j; outside = mul(outside, u(i, i)), ++i) x(i, j) = mul(x(i, j), outside);
  }
  return x;
}

/// adj(a) = ±adj(u) l⁻¹ pᵀ.
template <class T>
Words careful_cofactor(const Matrix<T>& a) {
  const int n = a.rows;
  const Equilibrated<T> scaled(a);
  const Lu<T>& lu = scaled.lu;
  Matrix<T> c = upper_adjugate(lu.factors).transposed();
  substitute(lu.factors.transposed(), Triangle::upper, true, c);
  lu.permute(c, true);
  Pack<T> sign = splat(T{1});
  for (int k = 0; k < n; ++k) sign = lu.with_sign_of_swap(sign, k);
  Largest<T> largest;
  for (const Pack<T>& entry : a.packs) largest.see(entry);
  const Vec<T> factor =
      hn::IfThenElse(hn::IsFinite(largest.value()), sign.re, reals<T>(Limits<T>::quiet_NaN()));
  assign(c.tile(), n, n, [&](Index i, Index j) {
    Pack<T> entry = ldexp(c(i, j), hn::Sub(scaled.total, hn::Add(scaled.rows[i], scaled.cols[j])));
    return scale(entry, factor);
  });
  return c.words();
}

template <class T>
Results inlined(const SmallStep& step) {
  Matrix<T> a = step.input<T>(0);
  if (a.rows > kLargestOrder<T>) return {};
  const Lu<T> lu = is_general(step.flags()) ? Lu<T>::of(a) : Lu<T>::of_definite(a, false);
  const bool takes_logarithm = step.is(ops::slogdet);
  Words words = step.is(ops::cofactor) ? cofactor(lu)
                : takes_logarithm      ? slogdet(lu)
                                       : words_of(determinant(lu));
  if (guards()) {
    if (lu.is_definite)
      assign(a.tile(), a.rows, a.rows,
             [&](Index i, Index j) { return i == j ? lu.signed_pivot(i) : splat(T{0}); });
    Recording::builder().resolve_doubts(words, [&] {
      std::ranges::copy(
          step.is(ops::cofactor) ? careful_cofactor(a) : careful_determinant(a, takes_logarithm),
          words.begin());
    });
  }
  if (!takes_logarithm) return {{words}};
  return {{Words(words.begin(), words.end() - 1), {words.back()}}};
}

}  // namespace

Results inline_determinant(const SmallStep& step) {
  return step.with_type({&ops::cofactor, &ops::det, &ops::slogdet},
                        [&]<class T>(T) { return inlined<T>(step); });
}

}  // namespace lanewise::recorded
