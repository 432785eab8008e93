// LU, Cholesky and the solvers, as instructions.
#include "lower/small_lu.h"

namespace lanewise::recorded {
namespace {

template <class T>
Results lu_factor(const Matrix<T>& a, const Flags& flags) {
  Lu<T> lu = Lu<T>::of(a, flags.pivot);
  lu.check_pivots(flags.zeroes_lost_pivot);
  Words pivots;
  for (const Ints<T>& row : lu.rows) pivots.push_back(hn::Add(row, ints<T>(1)).id);
  return {{lu.factors.words(), pivots}};
}

template <class T>
Results cholesky(Matrix<T> a, const Flags& flags) {
  const int n = a.rows;
  a = as_lower(a, flags);
  factor_with_roots(a, flags.zeroes_lost_pivot);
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
Results permute(const SmallStep& step, Matrix<T> a) {
  if (!guards() || std::ssize(step.words[1]) > a.rows) return {};
  Lu<T>{a, Lu<T>::rows_from(step.words[1], a.rows)}.permute(a, step.flags().trans == Trans::none);
  return {{a.words()}};
}

template <class T>
Results inlined(const SmallStep& step) {
  const Flags& flags = step.flags();
  const Matrix<T> a = step.input<T>(0);
  if (std::max(a.rows, a.cols) > kLargestOrder<T>) return {};
  if (step.is(ops::permute)) return permute(step, a);
  if (step.is(ops::lu_factor)) return lu_factor(a, flags);
  if (step.is(ops::cholesky)) return cholesky(a, flags);
  if (step.is(ops::inv)) return {{Lu<T>::of_nonsingular(a, flags).inverse().words()}};
  return solve(step, a);
}

}  // namespace

Results inline_elimination(const SmallStep& step) {
  return step.with_type({&ops::lu_factor, &ops::cholesky, &ops::inv, &ops::solve, &ops::lu_solve,
                         &ops::cholesky_solve, &ops::solve_triangular, &ops::permute},
                        [&]<class T>(T) { return inlined<T>(step); });
}

}  // namespace lanewise::recorded
