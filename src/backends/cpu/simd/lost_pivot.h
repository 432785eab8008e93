// The measurement that backends/lost_pivots.h describes, on a matrix in each lane or one in all.
#pragma once

#include "backends/cpu/simd/sums.h"
#include "small/lu.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// Reads l as the LU that it is, but for the scale of each step.
template <class Cursor>
struct CholeskyAsLu {
  Cursor l;

  [[nodiscard]] HWY_INLINE auto load(Index i, Index j) const {
    if (i > j) return divide(l.load(i, j), l.load(j, j));
    return mul(l.load(i, i), conj(l.load(j, i)));
  }
};

template <class T>
struct WeighedPivot {
  Vec<T> ratio;      ///< of the pivot to its terms
  Vec<T> tolerance;  ///< the relative error at which it is lost
  Pack<T> scaled;    ///< the pivot over a power of two near the largest entry above it
};

/// A term reaches pivot k from u(j, k) through a chain of multipliers. Their product is at most 1,
/// and at most row_scale[k] / row_scale[j], if each row's scale is its largest multiplier times the
/// scale of that multiplier's row. The second bound follows any scaling of the rows. Cholesky's
/// pivots have no larger terms than their own.
template <class T, class Factors>
HWY_INLINE void weigh_pivots(Factors lu, Index n, WeighedPivot<T>* pivots) {
  using Limits = std::numeric_limits<RealOf<T>>;
  struct Line {
    Vec<T> row_scale, largest_above, largest_scaled;
  };
  const Scratch<Line> lines(n);
  for (Index k = 0; k < n; ++k) lines[k].largest_above = lines[k].largest_scaled = reals<T>(0);
  for (Index k = 0; k < n; ++k) {
    Vec<T> row_scale = reals<T>(0), own_term = reals<T>(0);
    for (Index j = 0; j < k; ++j) {
      const Vec<T> multiplier = abs1(lu.load(k, j));
      row_scale = hn::Max(row_scale, hn::Mul(multiplier, lines[j].row_scale));
      own_term = hn::Max(own_term, hn::Mul(multiplier, abs1(lu.load(j, k))));
    }
    row_scale = hn::Min(row_scale, reals<T>(1));
    const Vec<T> above = lines[k].largest_above;
    const Vec<T> bound = hn::Mul(row_scale, lines[k].largest_scaled);
    const Vec<T> terms =
        requires { lu.l; } ? own_term : hn::IfThenElse(hn::Lt(bound, above), bound, above);
    const Vec<T> pivot = abs1(lu.load(k, k));
    const Mask<T> is_rounding = hn::Le(pivot, hn::Mul(own_term, reals<T>(Limits::epsilon())));
    pivots[k] = {hn::Div(pivot, terms),
                 hn::IfThenElse(is_rounding, reals<T>(kWrongPivot), reals<T>(Limits::infinity())),
                 scale(lu.load(k, k), normaliser<T>(binade(Pack<RealOf<T>>{above})))};

    row_scale = hn::IfThenElse(hn::Ge(row_scale, reals<T>(Limits::min())), row_scale, reals<T>(1));
    lines[k].row_scale = row_scale;
    const Vec<T> inverse = hn::Div(reals<T>(1), row_scale);
    for (Index j = k + 1; j < n; ++j) {
      const Vec<T> size = abs1(lu.load(k, j));
      lines[j].largest_above = hn::Max(lines[j].largest_above, size);
      lines[j].largest_scaled = hn::Max(lines[j].largest_scaled, hn::Mul(size, inverse));
    }
  }
}

/// The exact pivot of each lane's `step`, in the scale in which the computed one is `pivot`.
template <class T, class Factors, class Entry, class Permute>
HWY_INLINE Pack<T> exact_pivot(Factors lu, Index n, Entry entry, Permute permute, Ints<T> step,
                               Pack<T> pivot) {
  const Scratch<Pack<T>> x(n), y(n);
  for (Index i = n - 1; i >= 0; --i) {
    Pack<T> rest = select(equal<T>(step, ints<T>(i)), pivot, splat(T{0}));
    for (Index j = n - 1; j > i; --j) rest = sub_product(rest, lu.load(i, j), x[j]);
    x[i] = divide(rest, lu.load(i, i));
  }
  for (Index i = 0; i < n; ++i) {
    CompensatedDot<T> dot;
    for (Index j = 0; j < n; ++j) dot.add(entry(i, j), x[j]);
    y[i] = dot.value();
  }
  permute(y.data());
  for (Index i = 0; i < n; ++i) {
    Pack<T> rest = y[i];
    for (Index j = 0; j < i; ++j) rest = sub_product(rest, lu.load(i, j), y[j]);
    y[i] = rest;
    pivot = select(equal<T>(step, ints<T>(i)), rest, pivot);
  }
  return pivot;
}

/// The 1-based position of a lost pivot, or 0. To keep the cost at O(n²), few are measured: the
/// first suspect, since those after a lost one are rounding's rounding, and then the weakest.
/// `entry(i, j)` is that of the matrix itself, and `permute(y)` sets a column of n packs to pᵀ y.
template <class T, class Factors, class Entry, class Permute>
HWY_INLINE Ints<T> lost_pivot(Factors lu, Index n, Entry entry, Permute permute) {
  using Limits = std::numeric_limits<RealOf<T>>;
  constexpr int kMostMeasured = 4;
  const Scratch<WeighedPivot<T>> pivots(n);
  weigh_pivots(lu, n, pivots.data());
  Ints<T> position = ints<T>(0);
  for (int round = 0; round < kMostMeasured; ++round) {
    Ints<T> step = ints<T>(0);
    WeighedPivot<T> chosen{reals<T>(suspect_pivot<RealOf<T>>(n)), reals<T>(0), splat(T{0})};
    for (Index k = 1; k < n; ++k) {
      Mask<T> weaker = hn::Lt(pivots[k].ratio, chosen.ratio);
      if (round == 0) weaker = hn::And(weaker, equal<T>(step, ints<T>(0)));
      step = select_ints<T>(weaker, ints<T>(k), step);
      chosen = {hn::IfThenElse(weaker, pivots[k].ratio, chosen.ratio),
                hn::IfThenElse(weaker, pivots[k].tolerance, chosen.tolerance),
                select(weaker, pivots[k].scaled, chosen.scaled)};
    }
    if (!any<T>(greater<T>(step, ints<T>(0)))) break;
    for (Index k = 1; k < n; ++k)
      pivots[k].ratio = hn::IfThenElse(equal<T>(step, ints<T>(k)), reals<T>(1), pivots[k].ratio);

    const Pack<T> exact = exact_pivot(lu, n, entry, permute, step, chosen.scaled);
    const Vec<T> size = abs1(chosen.scaled);
    const Vec<T> error = abs1(sub_scaled(exact, chosen.scaled, reals<T>(1)));
    const Mask<T> lost = hn::Or(hn::Lt(abs1(exact), hn::Mul(size, reals<T>(kVanishedPivot))),
                                hn::Gt(error, hn::Mul(size, chosen.tolerance)));
    const Mask<T> in_range = hn::And(hn::Ge(size, reals<T>(Limits::min())), hn::IsFinite(error));
    position = select_ints<T>(hn::And(hn::And(lost, in_range), equal<T>(position, ints<T>(0))),
                              hn::Add(step, ints<T>(1)), position);
    if (!any<T>(equal<T>(position, ints<T>(0)))) break;
  }
  return position;
}

/// The same for a Cholesky factor. `entry` is read in the lower triangle.
template <class T, class Cursor, class Entry>
HWY_INLINE Ints<T> lost_cholesky_pivot(Cursor l, Index n, Entry entry) {
  const auto mirrored = [&](Index i, Index j) LANEWISE_LAMBDA {
    return i > j ? entry(i, j) : i < j ? conj(entry(j, i)) : from_real<T>(entry(i, i).re);
  };
  return lost_pivot<T>(CholeskyAsLu<Cursor>{l}, n, mirrored, [](Pack<T>*) LANEWISE_LAMBDA {});
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
