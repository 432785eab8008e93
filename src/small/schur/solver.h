// The general eigenproblem and the Schur decomposition, from their steps.
//
// A team has these members:
//   share(first, end, visit)         shares out visit(i)
//   share_blocks(first, end, visit)  the same for visit(i, Fixed<rows>()), with rows kBlock or 1
//   sync(), leads()                  a barrier, and whether this is the thread that writes scalars
//   any(mask)                        whether it holds in a lane, or in a team that keeps in step
//   poll()                           throws if the caller has asked to stop
#pragma once

#include "backends/general_task.h"
#include "small/schur/balance.h"
#include "small/schur/hessenberg.h"
#include "small/schur/iteration.h"
#include "small/schur/vectors.h"

LANEWISE_BEGIN_SMALL

/// Takes a scaled h to the standard Schur form and sets w. For eigenpairs with vectors it goes on
/// to those. Returns the lanes that converged.
template <class Team, class T>
LANEWISE_INLINE Mask<T> decompose_by_qr(Team& team, const SchurSpace<T>& space, SchurGoal goal,
                                        Mask<T> has_isolated, Vec<T> size) {
  if (team.any(has_isolated)) {
    if (team.leads()) isolate_eigenvalues(space);
    team.sync();
  }
  reduce_to_hessenberg(team, space);
  const Mask<T> converged = QrIteration<Team, T>(team, space, size).run();
  standardise_blocks(team, space);
  if (goal == SchurGoal::factors) return converged;
  read_eigenvalues(team, space);
  if (!space.has_vectors()) return converged;
  make_triangular(team, space);
  if (goal == SchurGoal::eigenpairs) find_eigenvectors(team, space);
  return converged;
}

/// Sets the first n notes to the places of the eigenvalues in their order.
template <class Team, class T>
LANEWISE_INLINE void rank_eigenvalues(Team& team, const SchurSpace<T>& space) {
  const auto precedes = [&](int i, int j) LANEWISE_LAMBDA {
    const Pack<ComplexOf<T>> x = space.w[i], y = space.w[j];
    return hn::Or(hn::Lt(x.re, y.re), hn::And(hn::Eq(x.re, y.re), hn::Lt(x.im, y.im)));
  };
  team.share(0, space.n, [&](int j) LANEWISE_LAMBDA {
    const Vec<T> one = reals<T>(1);
    Vec<T> place = reals<T>(0);
    for (int i = 0; i < j; ++i) place = hn::Add(place, hn::IfThenZeroElse(precedes(j, i), one));
    for (int i = j + 1; i < space.n; ++i) {
      place = hn::Add(place, hn::IfThenElseZero(precedes(i, j), one));
    }
    space.notes[j] = {place};
  });
  team.sync();
}

/// Multiplies t by `unit`, and leaves no negative zero in either factor.
template <class Team, class T>
LANEWISE_INLINE void unscale_factors(Team& team, Tile<T> t, Tile<T> z, int n, Vec<T> unit) {
  team.share(0, n, [&](int i) LANEWISE_LAMBDA {
    for (int j = 0; j < n; ++j) {
      t(i, j) = without_negative_zeros(scale(t(i, j), unit));
      z(i, j) = without_negative_zeros(z(i, j));
    }
  });
  team.sync();
}

/// Returns the lanes that were solved. Their results are h and z, or t and v, or for eigenpairs w
/// and the columns of v, which belong at the places in the first n notes. `load()` fills h, and
/// `decompose(has_isolated, size)` does what `decompose_by_qr` does.
///
/// Evening out a matrix can magnify its vectors' residuals without limit. So those are measured,
/// and a lane that has large ones is solved again as it was given.
template <class Team, class T, class Load, class Decompose>
LANEWISE_INLINE Mask<T> solve_general(Team& team, const SchurSpace<T>& space, SchurGoal goal,
                                      Load load, Decompose decompose) {
  using Real = RealOf<T>;
  constexpr Real kResidual = 10 * std::numeric_limits<Real>::epsilon();
  const int n = space.n;
  const bool is_eig = goal == SchurGoal::eigenpairs;
  Mask<T> may_even = is_eig ? every_lane<T>() : hn::Not(every_lane<T>());
  Mask<T> solved = may_even;
  Vec<T> size = reals<T>(0);
  Vec<T> unit = size, evened_unit = size;
  for (bool is_done = false; !is_done;) {
    load();
    const Scaling<Real> scaling = scale_square(team, space, every_lane<T>(), size);
    unit = hn::Div(reals<T>(1), scaling.factor);
    evened_unit = reals<T>(1);
    if (space.has_vectors()) {
      assign_square(team, space.z, n,
                    [](int i, int j) LANEWISE_LAMBDA { return splat(T(i == j ? 1 : 0)); });
    }
    const Imbalance<T> imbalance = find_imbalance(team, space);
    const Mask<T> evened = hn::And(may_even, imbalance.is_uneven);
    const bool any_evened = team.any(evened);
    if (any_evened) {
      if (team.leads()) even_out(space, evened);
      team.sync();
      evened_unit = hn::Div(reals<T>(1), scale_square(team, space, evened, size).factor);
    }
    solved = hn::And(scaling.finite, decompose(imbalance.has_isolated, size));
    if (!is_eig || !space.has_vectors()) break;
    normalise_eigenvectors(team, space);
    if (!any_evened) break;

    load();
    scale_square(team, space, every_lane<T>(), size);
    const Vec<T> tolerance = hn::Mul(imbalance.norm, reals<T>(kResidual));
    const Mask<T> spoiled =
        hn::AndNot(has_small_residuals(team, space, evened_unit, tolerance), evened);
    may_even = hn::AndNot(spoiled, may_even);
    is_done = !team.any(spoiled);
  }

  if (goal == SchurGoal::factors) unscale_factors(team, space.h, space.z, n, unit);
  if (goal == SchurGoal::complex_factors) unscale_factors(team, space.t, space.v, n, unit);
  if (is_eig) {
    team.share(0, n, [&](int j) LANEWISE_LAMBDA {
      const Pack<ComplexOf<T>> value = rescale(space.w[j], evened_unit, unit);
      space.w[j] = select(solved, without_negative_zeros(value), splat(ComplexOf<T>{0}));
    });
    team.sync();
    rank_eigenvalues(team, space);
  }
  return solved;
}

LANEWISE_END_SMALL
