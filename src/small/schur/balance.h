// Scales a matrix, and balances it by exact similarities: a diagonal one that evens out its rows
// and columns, and a permutation that isolates the eigenvalues which need no arithmetic.
#pragma once

#include "small/schur/space.h"
#include "small/sorting.h"

LANEWISE_BEGIN_SMALL

/// Brings the largest entry of the chosen lanes near kSchurSize, and says where it is then.
template <class Team, class T>
LANEWISE_INLINE Scaling<RealOf<T>> scale_square(Team& team, const SchurSpace<T>& space,
                                                Mask<T> lanes, Vec<T>& size) {
  const Tile<T> h = space.h;
  Largest<T> largest;
  for (int i = 0; i < space.n; ++i) {
    Largest<T> in_row;
    for (int j = 0; j < space.n; ++j) in_row.see(h(i, j));
    largest.see(in_row.value());
  }
  const Scaling<RealOf<T>> scaling{
      hn::IfThenElse(lanes, scaling_for(largest.value(), kSchurSize<RealOf<T>>), reals<T>(1)),
      hn::IsFinite(largest.value())};
  size = scaling.apply(Pack<RealOf<T>>{largest.value()}).re;
  team.sync();
  assign_square(team, h, space.n,
                [&](int i, int j) LANEWISE_LAMBDA { return scaling.apply(h(i, j)); });
  return scaling;
}

/// The 1-norms of a row and of its column, without their diagonal entry.
template <class T>
struct Cross {
  Vec<T> row, column;

  LANEWISE_INLINE static Cross of(Tile<T> h, int n, int i) {
    Cross sums{reals<T>(0), reals<T>(0)};
    for (int j = 0; j < n; ++j) {
      if (j == i) continue;
      sums = {hn::Add(sums.row, abs1(h(i, j))), hn::Add(sums.column, abs1(h(j, i)))};
    }
    return sums;
  }

  /// Then the diagonal entry is an eigenvalue.
  [[nodiscard]] LANEWISE_INLINE Mask<T> is_isolated() const {
    return hn::Eq(hn::Min(row, column), reals<T>(0));
  }

  /// Counting the diagonal keeps a nearly triangular matrix from being scaled without limit.
  [[nodiscard]] LANEWISE_INLINE Cross with(Pack<T> diagonal) const {
    return {hn::Add(row, abs1(diagonal)), hn::Add(column, abs1(diagonal))};
  }
};

/// What balancing has to do.
template <class T>
struct Imbalance {
  Mask<T> is_uneven, has_isolated;
  Vec<T> norm;  ///< the largest column's sum
};

template <class Team, class T>
LANEWISE_INLINE Imbalance<T> find_imbalance(Team& team, const SchurSpace<T>& space) {
  constexpr RealOf<T> kUneven = 16;  // a lesser ratio costs no digit, and is common
  const int n = space.n;
  team.share(0, n, [&](int i) LANEWISE_LAMBDA {
    const Cross<T> sums = Cross<T>::of(space.h, n, i);
    space.notes[i] = {sums.row};
    space.notes[n + i] = {sums.column};
  });
  team.sync();
  Imbalance<T> found{hn::Not(every_lane<T>()), hn::Not(every_lane<T>()), reals<T>(0)};
  for (int i = 0; i < n; ++i) {
    const Cross<T> sums{space.notes[i].re, space.notes[n + i].re};
    const Cross<T> whole = sums.with(space.h(i, i));
    const Mask<T> is_uneven = hn::Lt(hn::Mul(hn::Min(whole.row, whole.column), reals<T>(kUneven)),
                                     hn::Max(whole.row, whole.column));
    found = {hn::Or(found.is_uneven, hn::AndNot(sums.is_isolated(), is_uneven)),
             hn::Or(found.has_isolated, sums.is_isolated()), hn::Max(found.norm, whole.column)};
  }
  team.sync();
  return found;
}

/// Osborne's iteration in powers of two, by one thread. z is diagonal, and takes the factors.
template <class T>
LANEWISE_INLINE void even_out(const SchurSpace<T>& space, Mask<T> lanes) {
  using Real = RealOf<T>;
  constexpr int kMostPasses = 100;  // to stop early only leaves a matrix less even
  const Tile<T> h = space.h;
  for (int pass = 0; pass < kMostPasses && any_lane<T>(lanes); ++pass) {
    Mask<T> changed = hn::Not(every_lane<T>());
    for (int i = 0; i < space.n; ++i) {
      const Cross<T> sums = Cross<T>::of(h, space.n, i);
      const Cross<T> whole = sums.with(h(i, i));
      // The power of two that is nearest to sqrt(row / column).
      const Vec<T> best = binade(
          Pack<Real>{hn::Div(hn::Sqrt(hn::Add(whole.row, whole.row)), hn::Sqrt(whole.column))});
      const Mask<T> gains = hn::Lt(hn::MulAdd(whole.column, best, hn::Div(whole.row, best)),
                                   hn::Mul(hn::Add(whole.row, whole.column), reals<T>(0.9375)));
      const Mask<T> chosen = hn::And(lanes, hn::AndNot(sums.is_isolated(), gains));
      if (!any_lane<T>(chosen)) continue;
      changed = hn::Or(changed, chosen);
      const Vec<T> up = hn::IfThenElse(chosen, best, reals<T>(1));
      const Vec<T> down = hn::Div(reals<T>(1), up);
      for (int j = 0; j < space.n; ++j) {
        if (j == i) continue;
        h(i, j) = scale(h(i, j), down);
        h(j, i) = scale(h(j, i), up);
      }
      if (space.has_vectors()) space.z(i, i) = scale(space.z(i, i), up);
    }
    lanes = changed;
  }
}

/// Sets the first n notes to the places that make h block triangular: a row with no other entries
/// goes to the bottom, and such a column to the top, which may leave others so.
template <class T>
LANEWISE_INLINE void find_places(const SchurSpace<T>& space) {
  const int n = space.n;
  Pack<RealOf<T>>* const places = space.notes;  // -1 until they are known
  Pack<RealOf<T>>* const in_row = places + n;
  Pack<RealOf<T>>* const in_column = in_row + n;
  const Vec<T> zero = reals<T>(0);
  const auto one_if = [](Mask<T> mask)
                          LANEWISE_LAMBDA { return hn::IfThenElseZero(mask, reals<T>(1)); };
  // Adds the entries of row and column i to the counts of the others.
  const auto count = [&](int i, Vec<T> weight) LANEWISE_LAMBDA {
    for (int j = 0; j < n; ++j) {
      if (j == i) continue;
      in_row[j] = {hn::Add(in_row[j].re, hn::IfThenZeroElse(is_zero(space.h(j, i)), weight))};
      in_column[j] = {hn::Add(in_column[j].re, hn::IfThenZeroElse(is_zero(space.h(i, j)), weight))};
    }
  };
  for (int i = 0; i < n; ++i) {
    places[i] = {reals<T>(-1)};
    in_row[i] = in_column[i] = {zero};
  }
  for (int i = 0; i < n; ++i) count(i, reals<T>(1));

  Vec<T> top = zero;
  Vec<T> bottom = position<T>(n - 1);
  for (bool is_changing = true; is_changing;) {
    is_changing = false;
    for (int i = n - 1; i >= 0; --i) {
      const Mask<T> is_open = hn::Lt(places[i].re, zero);
      const Mask<T> sinks = hn::And(is_open, is_zero(in_row[i]));
      const Mask<T> rises = hn::AndNot(sinks, hn::And(is_open, is_zero(in_column[i])));
      if (!any_lane<T>(hn::Or(sinks, rises))) continue;
      is_changing = true;
      places[i] = {hn::IfThenElse(sinks, bottom, hn::IfThenElse(rises, top, places[i].re))};
      bottom = hn::Sub(bottom, one_if(sinks));
      top = hn::Add(top, one_if(rises));
      count(i, hn::Neg(one_if(hn::Or(sinks, rises))));
    }
  }
  for (int i = 0; i < n; ++i) {
    const Mask<T> is_open = hn::Lt(places[i].re, zero);
    places[i] = {hn::IfThenElse(is_open, top, places[i].re)};
    top = hn::Add(top, one_if(is_open));
  }
}

/// By one thread. A triangular matrix, in any order, then keeps its eigenvalues exactly.
template <class T>
LANEWISE_INLINE void isolate_eigenvalues(const SchurSpace<T>& space) {
  find_places(space);
  const int n = space.n;
  for (int i = 0; i < n; ++i) {
    for (int j = i + 1; j < n; ++j) {
      const Mask<T> lanes = hn::Eq(space.notes[j].re, position<T>(i));
      if (!any_lane<T>(lanes)) continue;
      swap_where(lanes, space.notes[i], space.notes[j]);
      for (int k = 0; k < n; ++k) swap_where(lanes, space.h(i, k), space.h(j, k));
      for (int k = 0; k < n; ++k) {
        swap_where(lanes, space.h(k, i), space.h(k, j));
        if (space.has_vectors()) swap_where(lanes, space.z(k, i), space.z(k, j));
      }
    }
  }
}

LANEWISE_END_SMALL
