// LU, Cholesky, the solvers and determinants, as instructions. Each factors its matrix afresh, and
// the builder merges what is the same.
#include "lower/elementary.h"
#include "lower/small_matrix.h"
#include "ops/common/system.h"
#include "small/cholesky.h"
#include "small/lu.h"
#include "small/scaling.h"

namespace lanewise::recorded {
namespace {

/// Above this order a call of the kernels costs little beside its arithmetic.
template <class T>
constexpr int kLargestOrder = kIsComplex<T> ? 4 : 8;

template <class T>
using Limits = std::numeric_limits<RealOf<T>>;

/// x = triangle(a)⁻¹ x. Unless it `divides`, it takes reciprocals, which others may share.
template <class T>
void substitute(Matrix<T> a, Triangle triangle, bool unit, Matrix<T>& x, bool divides = false) {
  const int n = a.rows;
  std::vector<Reciprocal<T>> reciprocals(n);
  for (int k = 0; k < n; ++k) reciprocals[k] = reciprocal_of(a(k, k));
  const Diagonal<T> diagonal{unit, divides ? nullptr : reciprocals.data()};
  for (int j = 0; j < x.cols; ++j) {
    const Tile<T> column = x.tile().from(0, j);
    for (int i = 0; i < n; ++i) {
      if (triangle == Triangle::lower) {
        substitute_block<T, 1, 1>(a.tile(), diagonal, column, i);
      } else {
        substitute_block<T, 1, 1>(a.tile().turned(n), diagonal.from(n - 1, -1),
                                  column.upside_down(n), i);
      }
    }
  }
}

/// Doubts a diagonal with a zero, or with an entry too small to have a reciprocal.
template <class T>
void check_divisors(const Matrix<T>& a) {
  Words reciprocals;
  for (int k = 0; k < a.rows; ++k) reciprocals.push_back(reciprocal_of(a(k, k)).inverse.re.id);
  Recording::builder().doubt_unless_finite(reciprocals);
}

template <class T>
struct Lu {
  /// It checks nothing.
  static Lu of(Matrix<T> a, bool pivoting = true) {
    std::vector<Ints<T>> rows(std::min(a.rows, a.cols));
    LuOptions<T> options{.pivoting = pivoting};
    for (int k = 0; k < std::ssize(rows); ++k) {
      const Ints<T> row =
          eliminate_step(a.tile().from(k, k), a.rows - k - 1, k, a.cols - k - 1, options);
      rows[k] = pivoting ? hn::Add(row, ints<T>(k)) : ints<T>(k);
    }
    return {std::move(a), std::move(rows)};
  }

  /// l d lᴴ, which takes no roots. It rounds otherwise than the kernels' l lᴴ, so it doubts a wider
  /// margin of pivots than they suspect, and also those so small that a multiplier's underflow
  /// counts.
  static Lu of_definite(Matrix<T> a) {
    constexpr int kMargin = 4;
    const int n = a.rows;
    std::vector<Ints<T>> rows(n);
    for (int k = 0; k < n; ++k) {
      const Vec<T> fraction = reals<T>(k == 0 ? 0 : kMargin * suspect_pivot<RealOf<T>>(n));
      const Vec<T> least = hn::MulAdd(a(k, k).re, fraction, reals<T>(kNegligibleSquare<RealOf<T>>));
      cholesky_column<false>(a.tile(), n, k);
      usual_lanes(hn::Gt(a(k, k).re, least));
      rows[k] = ints<T>(k);
    }
    return {std::move(a), std::move(rows), true};
  }

  /// A solver's own factors.
  static Lu of_nonsingular(const Matrix<T>& a, const Flags& flags) {
    if (!is_general(flags)) return of_definite(a);
    Lu lu = of(a);
    doubt(has_suspect_pivot(lu.factors.tile(), a.rows));
    return lu;
  }

  /// Pivots that count from 1, and may be out of range.
  static Lu given(Matrix<T> factors, const Words& pivots) {
    const int n = factors.rows;
    std::vector<Ints<T>> rows(n);
    for (int k = 0; k < n; ++k) {
      Ints<T> row{pivots[k]};
      if (sizeof(Int<T>) > 4) row = hn::And(row, ints<T>(0xFFFF'FFFF));
      doubt(hn::Or(greater<T>(ints<T>(k + 1), row), greater<T>(row, ints<T>(n))));
      rows[k] = hn::Sub(row, ints<T>(1));
      doubt(hn::Lt(abs1(factors(k, k)), reals<T>(Limits<T>::min())));
    }
    return {std::move(factors), std::move(rows)};
  }

  /// x = pᵀ x, or with `undo` p x.
  void permute(Matrix<T>& x, bool undo) const {
    for (int j = 0; j < x.cols; ++j)
      permute_column<T>(rows.data(), x.rows, undo, [&](int i) { return &x(i, j); });
  }

  /// x = a⁻¹ x, or a⁻ᵀ x.
  void solve(Matrix<T>& x, bool transposed) const {
    if (!transposed) permute(x, false);
    const bool divides = x.cols == 1 && !kIsComplex<T> && !is_definite;
    substitute(factors.transposed(transposed), Triangle::lower, !transposed, x, divides);
    substitute(factors.transposed(transposed), Triangle::upper, transposed, x, divides);
    if (transposed) permute(x, true);
  }

  /// (u⁻¹ l⁻¹) pᵀ. With the permutation last, the identity's zeros and ones cost nothing.
  [[nodiscard]] Matrix<T> inverse() const {
    Matrix<T> x = Matrix<T>::identity(factors.rows);
    substitute(factors, Triangle::lower, true, x);
    substitute(factors, Triangle::upper, false, x);
    x = x.transposed();
    permute(x, true);
    return x.transposed();
  }

  /// Numbers whose product is the determinant, each that of a run of pivots. Where none is doubted
  /// they are normal, and what underflowed in a multiplier is below the rounding of any pivot.
  [[nodiscard]] std::vector<Pack<T>> runs_of_pivots() const {
    constexpr int kRun = sizeof(RealOf<T>) == 4 ? 3 : 8;
    constexpr RealOf<T> kLeastPivot = sizeof(RealOf<T>) == 4 ? 0x1p-40 : 0x1p-120;
    const int n = factors.rows;
    std::vector<Pack<T>> runs((n - 1) / kRun + 1, splat(T{1}));
    Vec<T> least = abs1(factors(0, 0));
    Vec<T> sum{ssa::kZero};  // finite only if u is well within range, and no run has overflowed
    for (int k = 0; k < n; ++k) {
      const Pack<T> pivot = factors(k, k);
      const Mask<T> stays = equal<T>(rows[k], ints<T>(k));
      const Vec<T> sign = hn::IfThenZeroElse(stays, reals<T>(-0.0));
      Pack<T>& run = runs[k / kRun] = mul(runs[k / kRun], pivot);
      run.re = hn::Xor(run.re, sign);
      if constexpr (kIsComplex<T>) run.im = hn::Xor(run.im, sign);
      if (k > 0) least = hn::Min(least, abs1(pivot));
      for (int j = k + 1; j < n; ++j) sum = add_real_product(sum, factors(k, j), factors(k, j));
    }
    for (const Pack<T>& run : runs) sum = hn::Add(sum, abs1(run));
    usual_lanes(hn::Gt(least, reals<T>(kLeastPivot)));
    usual_lanes(hn::Le(sum, reals<T>(Limits<T>::max())));
    return runs;
  }

  [[nodiscard]] Pack<T> determinant() const {
    const std::vector<Pack<T>> runs = runs_of_pivots();
    Pack<T> product = runs[0];
    for (const Pack<T>& run : std::span(runs).subspan(1)) {
      product = mul(product, run);
      usual_lanes(hn::Ge(abs1(product), reals<T>(Limits<T>::min())));
      usual_lanes(hn::IsFinite(abs1(product)));
    }
    return product;
  }

  Matrix<T> factors;
  std::vector<Ints<T>> rows;  ///< as `Pivots::at`
  bool is_definite = false;   ///< then the factorisation has taken the reciprocals
};

template <class T>
Words words_of(Pack<T> scalar) {
  Matrix<T> x(1, 1);
  x(0, 0) = scalar;
  return x.words();
}

template <class T>
Results lu_factor(const Matrix<T>& a, const Flags& flags) {
  Lu<T> lu = Lu<T>::of(a, flags.pivot);
  if (flags.zeroes_lost_pivot) doubt(has_suspect_pivot(lu.factors.tile(), a.rows));
  Words pivots;
  for (int k = 0; k < std::ssize(lu.rows); ++k) {
    if (!flags.zeroes_lost_pivot) doubt(is_zero(lu.factors(k, k)));
    pivots.push_back(hn::Add(lu.rows[k], ints<T>(1)).id);
  }
  return {{lu.factors.words(), pivots}};
}

template <class T>
Results cholesky(Matrix<T> a, const Flags& flags) {
  const int n = a.rows;
  a = as_lower(a, flags);
  CholeskyPivots<T, int> pivots;
  pivots.see_diagonal(a.tile(), n);
  for (int k = 0; k < n; ++k) {
    cholesky_column(a.tile(), n, k);
    // A root of 0 or NaN makes the next one NaN, if an entry joins them.
    if (k + 1 == n || a(k + 1, k).re.id == ssa::kZero) usual_lanes(hn::Gt(a(k, k).re, reals<T>(0)));
  }
  if (flags.zeroes_lost_pivot) usual_lanes(pivots.are_sound(a.tile(), n));
  assign(a.tile(), n, n, [&](Index i, Index j) { return j > i ? splat(T{0}) : a(i, j); });
  return {{as_lower(a, flags).words()}};
}

/// Any solver.
template <class T>
Results solve(const SmallStep& step, Matrix<T> a) {
  const Flags& flags = step.flags();
  const bool transposed = solves_transpose(flags);
  Matrix<T> x = as_columns(step.input<T>(step.is(ops::lu_solve) ? 2 : 1), flags);
  a = a.viewed(false, flags.trans == Trans::adjoint);
  if (step.is(ops::lu_solve)) {
    Lu<T>::given(a, step.words[1]).solve(x, transposed);
  } else if (step.is(ops::solve)) {
    Lu<T>::of_nonsingular(a, flags).solve(x, transposed);
  } else if (step.is(ops::cholesky_solve)) {
    const Matrix<T> l = a.adjoint(is_upper(flags)).viewed(false, transposed);
    check_divisors(l);
    substitute(l, Triangle::lower, false, x);
    substitute(l.adjoint(), Triangle::upper, false, x);
  } else {
    if (!flags.unit_diagonal) check_divisors(a);
    substitute(a.transposed(transposed),
               is_upper(flags) == transposed ? Triangle::lower : Triangle::upper,
               flags.unit_diagonal, x);
  }
  return {{as_columns(x, flags).words()}};
}

template <class T>
Results slogdet(const Lu<T>& lu) {
  Pack<T> sign = splat(T{1});
  Pack<RealOf<T>> log_abs{{ssa::kZero}};
  for (Pack<T> run : lu.runs_of_pivots()) {
    const Vec<T> size = modulus(run);
    log_abs =
        add(log_abs,
            {{record_function(Recording::builder(), EntryFunction::log, size.id, ssa::kNone)}});
    if constexpr (kIsComplex<T>) {
      sign = mul(sign, {hn::Div(run.re, size), hn::Div(run.im, size)});
    } else {
      sign = mul(sign, {hn::CopySign(reals<T>(1), run.re)});
    }
  }
  return {{words_of(sign), words_of(log_abs)}};
}

/// det(a) a⁻ᵀ, which is accurate however nearly singular a is, as both come from one LU.
template <class T>
Results cofactor(const Lu<T>& lu) {
  const Pack<T> determinant = lu.determinant();
  Matrix<T> c = lu.inverse().transposed();
  Recording::builder().doubt_unless_finite(c.words());
  for (Pack<T>& entry : c.packs) entry = mul(entry, determinant);
  return {{c.words()}};
}

template <class T>
Results inlined(const SmallStep& step) {
  const Flags& flags = step.flags();
  const Matrix<T> a = step.input<T>(0);
  if (std::max(a.rows, a.cols) > kLargestOrder<T>) return {};
  if (step.is(ops::lu_factor)) return lu_factor(a, flags);
  if (step.is(ops::cholesky)) return cholesky(a, flags);
  if (step.is(ops::inv)) return {{Lu<T>::of_nonsingular(a, flags).inverse().words()}};
  if (step.is(ops::cofactor)) return cofactor(Lu<T>::of(a));
  if (!step.is(ops::det) && !step.is(ops::slogdet)) return solve(step, a);
  const Lu<T> lu = is_general(flags) ? Lu<T>::of(a) : Lu<T>::of_definite(a);
  return step.is(ops::det) ? Results{{words_of(lu.determinant())}} : slogdet(lu);
}

}  // namespace

Results inline_elimination(const SmallStep& step) {
  return step.with_type(
      {&ops::lu_factor, &ops::cholesky, &ops::inv, &ops::cofactor, &ops::det, &ops::slogdet,
       &ops::solve, &ops::lu_solve, &ops::cholesky_solve, &ops::solve_triangular},
      [&]<class T>(T) { return inlined<T>(step); });
}

}  // namespace lanewise::recorded
