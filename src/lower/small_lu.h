// The factors of a small matrix, as instructions. Each step factors its matrix afresh, and the
// builder merges what is the same.
#pragma once

#include "lower/small_matrix.h"
#include "ops/common/system.h"
#include "small/cholesky.h"
#include "small/lu.h"
#include "small/scaling.h"

namespace lanewise::recorded {

/// Above this order a call of the kernels costs little beside its arithmetic.
template <class T>
constexpr int kLargestOrder = kIsComplex<T> ? 4 : 8;

template <class T>
using Limits = std::numeric_limits<RealOf<T>>;

/// How a substitution divides. Others may share its reciprocals, and those of roots need no
/// scaling.
enum class Division : std::uint8_t { direct, by_reciprocals, by_roots };

/// x = triangle(a)⁻¹ x.
template <class T>
void substitute(Matrix<T> a, Triangle triangle, bool unit, Matrix<T>& x,
                Division division = Division::by_reciprocals) {
  const int n = a.rows;
  std::vector<Reciprocal<T>> reciprocals(n);
  for (int k = 0; k < n; ++k) {
    reciprocals[k] =
        division == Division::by_roots
            ? Reciprocal<T>{reals<T>(1), from_real<T>(hn::Div(reals<T>(1), a(k, k).re))}
            : reciprocal_of(a(k, k));
  }
  const Diagonal<T> diagonal{unit, division == Division::direct ? nullptr : reciprocals.data()};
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

/// Fails a diagonal with a zero. Without guards it also doubts one too small to have a reciprocal.
template <class T>
void check_divisors(const Matrix<T>& a) {
  for (int k = 0; k < a.rows && guards(); ++k) fail(is_zero(a(k, k)), k + 1);
  if (guards()) return;
  Words reciprocals;
  for (int k = 0; k < a.rows; ++k) reciprocals.push_back(reciprocal_of(a(k, k)).inverse.re.id);
  Recording::builder().doubt_unless_finite(reciprocals);
}

/// Whether pivot k, of this size, is lost by a GPU's rule: see backends/lost_pivots.h.
template <class T>
Mask<T> is_lost(const Matrix<T>& factors, int k, Vec<T> size) {
  Vec<T> rounding{ssa::kZero};
  for (int j = 0; j < k; ++j) {
    rounding = hn::MulAdd(hn::Mul(reals<T>(kRoundingOfTerm<RealOf<T>>), abs1(factors(k, j))),
                          abs1(factors(j, k)), rounding);
  }
  return hn::And(hn::Gt(rounding, size), hn::IsFinite(rounding));
}

/// Leaves l below the diagonal, and lᴴ above it. It fails a pivot that is not positive.
template <class T>
void factor_with_roots(Matrix<T>& a, bool fails_lost_pivot) {
  const int n = a.rows;
  CholeskyPivots<T, int> pivots;
  pivots.see_diagonal(a.tile(), n);
  for (int k = 0; k < n; ++k) {
    cholesky_column(a.tile(), n, k);
    const Vec<T> root = a(k, k).re;
    // A root of 0 or NaN makes the next one NaN, if an entry joins them.
    if (guards() || k + 1 == n || a(k + 1, k).re.id == ssa::kZero)
      fail(hn::Not(hn::Gt(root, reals<T>(0))), k + 1);
    if (guards() && fails_lost_pivot && k > 0) fail(is_lost(a, k, hn::Mul(root, root)), k + 1);
  }
  if (!guards() && fails_lost_pivot) usual_lanes(pivots.are_sound(a.tile(), n));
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
  /// counts. With guards it is l lᴴ.
  static Lu of_definite(Matrix<T> a, bool fails_lost_pivot) {
    constexpr int kMargin = 4;
    const int n = a.rows;
    std::vector<Ints<T>> rows(n);
    for (int k = 0; k < n; ++k) rows[k] = ints<T>(k);
    if (guards()) factor_with_roots(a, fails_lost_pivot);
    for (int k = 0; k < n && !guards(); ++k) {
      const Vec<T> fraction = reals<T>(k == 0 ? 0 : kMargin * suspect_pivot<RealOf<T>>(n));
      const Vec<T> least = hn::MulAdd(a(k, k).re, fraction, reals<T>(kNegligibleSquare<RealOf<T>>));
      cholesky_column<false>(a.tile(), n, k);
      usual_lanes(hn::Gt(a(k, k).re, least));
    }
    return {std::move(a), std::move(rows), true};
  }

  /// A solver's own factors.
  static Lu of_nonsingular(const Matrix<T>& a, const Flags& flags) {
    if (!is_general(flags)) return of_definite(a, true);
    Lu lu = of(a);
    lu.check_pivots(true);
    return lu;
  }

  /// Fails the first that is zero, or with `zeroes_lost` is lost, and then stores that as zero.
  void check_pivots(bool zeroes_lost) {
    if (zeroes_lost && !guards()) return doubt(has_suspect_pivot(factors.tile(), factors.rows));
    for (int k = 0; k < std::ssize(rows); ++k) {
      Pack<T>& pivot = factors(k, k);
      if (zeroes_lost && k > 0)
        pivot = select(is_lost(factors, k, abs1(pivot)), splat(T{0}), pivot);
      fail(is_zero(pivot), k + 1);
    }
  }

  [[nodiscard]] bool has_roots() const { return is_definite && guards(); }

  /// For n rows, from pivots that count from 1, and may be out of range.
  static std::vector<Ints<T>> rows_from(const Words& pivots, int n) {
    std::vector<Ints<T>> rows(n);
    for (int k = 0; k < n; ++k) {
      Ints<T> row = k < std::ssize(pivots) ? Ints<T>{pivots[k]} : ints<T>(k + 1);
      if (sizeof(Int<T>) > 4) row = hn::And(row, ints<T>(0xFFFF'FFFF));
      fail(hn::Or(greater<T>(ints<T>(k + 1), row), greater<T>(row, ints<T>(n))), -1);
      rows[k] = hn::Sub(row, ints<T>(1));
    }
    return rows;
  }

  static Lu given(Matrix<T> factors, const Words& pivots) {
    std::vector<Ints<T>> rows = rows_from(pivots, factors.rows);
    for (int k = 0; k < factors.rows && !guards(); ++k)
      doubt(hn::Lt(abs1(factors(k, k)), reals<T>(Limits<T>::min())));
    if (guards()) check_divisors(factors);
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
    substitute_both(x, transposed, divides ? Division::direct : Division::by_reciprocals);
    if (transposed) permute(x, true);
  }

  void substitute_both(Matrix<T>& x, bool transposed, Division division) const {
    if (has_roots()) division = Division::by_roots;
    const Matrix<T> a = factors.transposed(transposed);
    substitute(a, Triangle::lower, !has_roots() && !transposed, x, division);
    substitute(a, Triangle::upper, !has_roots() && transposed, x, division);
  }

  /// (u⁻¹ l⁻¹) pᵀ. With the permutation last, the identity's zeros and ones cost nothing.
  [[nodiscard]] Matrix<T> inverse() const {
    Matrix<T> x = Matrix<T>::identity(factors.rows);
    substitute_both(x, false, Division::by_reciprocals);
    x = x.transposed();
    permute(x, true);
    return x.transposed();
  }

  /// Pivot k of the determinant, with the sign of its swap.
  [[nodiscard]] Pack<T> signed_pivot(int k) const {
    const Pack<T> pivot = factors(k, k);
    return has_roots() ? scale(pivot, pivot.re) : with_sign_of_swap(pivot, k);
  }

  [[nodiscard]] Pack<T> with_sign_of_swap(Pack<T> x, int k) const {
    const Vec<T> sign = hn::IfThenZeroElse(equal<T>(rows[k], ints<T>(k)), reals<T>(-0.0));
    x.re = hn::Xor(x.re, sign);
    if constexpr (kIsComplex<T>) x.im = hn::Xor(x.im, sign);
    return x;
  }

  Matrix<T> factors;
  std::vector<Ints<T>> rows;  ///< as `Pivots::at`
  bool is_definite = false;   ///< then the factorisation has taken the reciprocals
};

}  // namespace lanewise::recorded
