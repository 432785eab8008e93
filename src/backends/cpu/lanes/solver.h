// The matrix of a linear system, in any of its forms, made ready for substitution.
#pragma once

#include "backends/cpu/lanes/inverse.h"
#include "backends/cpu/lanes/lost_pivots.h"
#include "backends/cpu/lanes/panels.h"
#include "backends/cpu/lanes/pivots.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// Every form becomes some of: swap rows, substitute forward, substitute backward, swap back.
template <class T, class Size>
class LaneSolver {
  using Form = SolveTask::Form;

 public:
  /// A factorisation prefetches `a` and `results`.
  HWY_INLINE LaneSolver(Size n, const Strided<const T>& a, const Strided<T>& results, Form form,
                        bool transposed = false, bool unit_diagonal = false)
      : matrix_(n, n,
                form == Form::general || form == Form::positive_definite ? Fetching::by_prefetcher
                                                                         : Fetching::by_tile),
        panels_(form == Form::general ? a : Strided<const T>{}),
        ahead_(a, results, n),
        n_(n),
        form_(form),
        transposed_(transposed),
        pivoted_(form == Form::general || form == Form::lu),
        unit_lower_(pivoted_ ? !transposed : unit_diagonal),
        unit_upper_(pivoted_ ? transposed : unit_diagonal) {}

  [[nodiscard]] HWY_INLINE Tile<T> tile() { return matrix_.tile(); }
  [[nodiscard]] HWY_INLINE const Pivots<T, Size>& pivots() const { return pivots_; }

  HWY_INLINE void load(const Strided<const T>& a, Group group) {
    const Triangle triangle = form_ == Form::upper ? Triangle::upper : Triangle::lower;
    ahead_.aim(group);
    matrix_.load(a, group, pivoted_ ? std::nullopt : std::optional(triangle));
  }

  /// The LU of what was loaded.
  HWY_INLINE void factor() { factor_lu(tile(), n_, n_, pivots_, {.ahead = &ahead_}); }

  /// The same as those two, and faster where panels are.
  HWY_INLINE void load_and_factor(const Strided<const T>& a, Group group) {
    ahead_.aim(group);
    if (panels_.try_factor(a, group, tile(), pivots_, LuOptions<T>{.ahead = &ahead_})) return;
    load(a, group);
    factor();
  }

  /// Loads a group, factors it if its form needs that, and returns `info`.
  HWY_INLINE Ints<T> prepare(const Strided<const T>& a, const Strided<const std::int32_t>& pivots,
                             Group group) {
    if (form_ == Form::general) {
      load_and_factor(a, group);
      const Ints<T> info = singular_pivot(tile(), n_, a, group);
      if (transposed_) transpose_in_place(tile(), n_);
      return info;
    }
    load(a, group);
    if (form_ == Form::positive_definite) {
      CholeskyPivots<T, Size> minors;
      minors.see_diagonal(tile(), n_);
      factor_cholesky(tile(), n_, &ahead_);
      return singular_minor(tile(), n_, minors, a, group);
    }
    if (form_ == Form::cholesky) mirror(tile());
    if (transposed_) transpose_in_place(tile(), n_);
    const Ints<T> info = unit_lower_ && unit_upper_ ? ints<T>(0) : first_zero_pivot(tile(), n_);
    if (form_ != Form::lu) return info;
    return select_ints<T>(load_pivots(pivots, group, n_, n_, pivots_), ints<T>(-1), info);
  }

  /// x = a⁻¹ x.
  template <class Cols>
  HWY_INLINE void solve(Tile<T> x, Cols cols) {
    if (pivoted_ && !transposed_) permute_rows(pivots_.at, n_, x, cols, false);
    substitute_both(x, cols);
    if (transposed_) permute_rows(pivots_.at, n_, x, cols, true);
  }

  /// x = a⁻¹, for a matrix that is not transposed.
  HWY_INLINE void invert(Tile<T> x) {
    if (pivoted_) return invert_lu(tile(), n_, pivots_, x);
    set_identity(n_, x);
    substitute_both(x, n_);
  }

 private:
  /// Puts lᴴ above l. A complex diagonal is conjugated when its turn comes.
  HWY_INLINE void mirror(Tile<T> tile) {
    repeat(n_, [&](int i) LANEWISE_LAMBDA {
      for (int j = 0; j < i; ++j) tile(j, i) = conj(tile(i, j));
    });
  }

  template <class Cols>
  HWY_INLINE void substitute_both(Tile<T> x, Cols cols) {
    const Tile<T> tile = matrix_.tile();
    // One column divides directly; several share the reciprocals.
    constexpr bool kConjugates = kIsComplex<T>;
    const bool direct = cols == 1 && !kConjugates;
    Reciprocals<T, Size> reciprocals;
    if (!direct) reciprocals.compute(tile, n_);
    const Reciprocal<T>* shared = direct ? nullptr : reciprocals.at;
    if (form_ != Form::upper) substitute(tile, n_, Triangle::lower, {unit_lower_, shared}, x, cols);
    if (form_ == Form::lower) return;
    if (kConjugates && form_ == Form::cholesky) {
      repeat(n_, [&](int k) LANEWISE_LAMBDA {
        reciprocals.at[k].inverse = conj(reciprocals.at[k].inverse);
      });
    }
    substitute(tile, n_, Triangle::upper, {unit_upper_, shared}, x, cols);
  }

  LaneMatrix<T, Size, Size> matrix_;
  Pivots<T, Size> pivots_;
  Panels<T, Size> panels_;
  Prefetcher ahead_;
  Size n_;
  Form form_;
  bool transposed_, pivoted_, unit_lower_, unit_upper_;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
