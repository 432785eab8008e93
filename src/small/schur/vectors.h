// Eigenvectors from a triangular Schur form.
#pragma once

#include "small/schur/space.h"
#include "small/signs.h"

LANEWISE_BEGIN_SMALL

/// Solves t x = t(j, j) x with xⱼ > 0, which it returns. The entries before that go below the
/// diagonal, into row j of t. A gap that is rounding is widened to that, as in LAPACK, and x is
/// scaled down whenever it has grown, so nothing overflows.
template <class T>
LANEWISE_INLINE Vec<T> substitute_back(Tile<T> t, int j) {
  using Real = RealOf<T>;
  constexpr Real kLargest = 0x1p16;
  Pack<T>* const x = &t(j, 0);
  const Pack<T> value = t(j, j);
  const Vec<T> least_gap = hn::MulAdd(abs1(value), reals<T>(std::numeric_limits<Real>::epsilon()),
                                      reals<T>(2 * kNegligibleEntry<Real>));
  Vec<T> last = reals<T>(1);
  for (int i = 0; i < j; ++i) x[i] = t(i, j);
  for (int i = j - 1; i >= 0; --i) {
    Pack<T> gap = sub(value, t(i, i));
    gap = select(hn::Lt(abs1(gap), least_gap), from_real<T>(least_gap), gap);
    x[i] = mul(x[i], scale(conj(gap), hn::Div(reals<T>(1), real_product(gap, gap))));
    if (const Mask<T> lanes = hn::Gt(abs1(x[i]), reals<T>(kLargest)); any_lane<T>(lanes)) {
      const Vec<T> factor = hn::IfThenElse(lanes, normaliser<T>(binade(x[i])), reals<T>(1));
      for (int k = 0; k < j; ++k) x[k] = scale(x[k], factor);
      last = hn::Mul(last, factor);
    }
    const Pack<T> found = x[i];
    for (int k = 0; k < i; ++k) x[k] = add_product(x[k], t(k, i), found);
  }
  return last;
}

/// Replaces the Schur vectors v by eigenvectors of any length.
template <class Team, class T>
LANEWISE_INLINE void find_eigenvectors(Team& team, const SchurSpace<T>& space) {
  using Complex = ComplexOf<T>;
  const int n = space.n;
  const Tile<Complex> t = space.t;
  team.share(0, n, [&](int j) LANEWISE_LAMBDA {
    team.poll();
    space.notes[j] = {substitute_back(t, j)};
  });
  team.sync();
  team.share_blocks(0, n, [&](int top, auto rows) LANEWISE_LAMBDA {
    team.poll();
    const Tile<Complex> v = space.v.from(top, 0);
    for (int j = n - 1; j > 0; --j) {
      Pack<Complex> sums[decltype(rows)::value];
      repeat(rows, [&](int r) LANEWISE_LAMBDA { sums[r] = scale(v(r, j), space.notes[j].re); });
      for (int k = 0; k < j; ++k) {
        const Pack<Complex> x = t(j, k);
        repeat(rows, [&](int r) LANEWISE_LAMBDA { sums[r] = add_product(sums[r], v(r, k), x); });
      }
      repeat(rows, [&](int r) LANEWISE_LAMBDA { v(r, j) = sums[r]; });
    }
  });
  team.sync();
}

/// Gives each column of v unit length and the sign rule. Of a real matrix, the vector of a real
/// eigenvalue becomes the larger of its two parts, and the second of a pair the first's conjugate.
template <class Team, class T>
LANEWISE_INLINE void normalise_eigenvectors(Team& team, const SchurSpace<T>& space) {
  using Complex = ComplexOf<T>;
  const int n = space.n;
  const Vec<T> zero = reals<T>(0);
  team.share(0, n, [&](int j) LANEWISE_LAMBDA {
    const Tile<Complex> x = space.v.from(0, j);
    Largest<Complex> largest;
    for (int i = 0; i < n; ++i) largest.see(x(i, 0));
    const Vec<T> factor = scaling_for(largest.value(), RealOf<T>{1});
    Vec<T> re = zero, im = zero;
    for (int i = 0; i < n; ++i) {
      const Pack<Complex> entry = scale(x(i, 0), factor);
      re = hn::MulAdd(entry.re, entry.re, re);
      im = hn::MulAdd(entry.im, entry.im, im);
    }
    const Mask<T> is_real = kIsComplex<T> ? hn::Not(every_lane<T>()) : hn::Eq(space.w[j].im, zero);
    const Vec<T> square = hn::IfThenElse(is_real, hn::Max(re, im), hn::Add(re, im));
    const Vec<T> to_unit = hn::Div(factor, hn::Sqrt(square));
    for (int i = 0; i < n; ++i) {
      const Pack<Complex> entry = scale(x(i, 0), to_unit);
      x(i, 0) = select(is_real, {hn::IfThenElse(hn::Lt(re, im), entry.im, entry.re), zero}, entry);
    }
    fix_sign<Complex>(x, n);
  });
  team.sync();
  if constexpr (!kIsComplex<T>) {
    team.share(0, n, [&](int i) LANEWISE_LAMBDA {
      Pack<Complex>* const row = &space.v(i, 0);
      for (int j = n - 1; j > 0; --j) {
        const Pack<Complex> mirrored{row[j - 1].re, hn::Sub(zero, row[j - 1].im)};
        row[j] = select(hn::Lt(space.w[j].im, zero), mirrored, row[j]);
      }
    });
    team.sync();
  }
}

/// The lanes in which ‖h x - w x‖ <= `tolerance` ‖x‖ in the 1-norm, for each eigenpair.
template <class Team, class T>
LANEWISE_INLINE Mask<T> has_small_residuals(Team& team, const SchurSpace<T>& space, Vec<T> unit,
                                            Vec<T> tolerance) {
  using Complex = ComplexOf<T>;
  const int n = space.n;
  team.share(0, n, [&](int j) LANEWISE_LAMBDA {
    team.poll();
    Vec<T> spare = reals<T>(0);
    for (int i = 0; i < n; ++i) {
      Pack<Complex> residual = mul(space.v(i, j), scale(space.w[j], unit));
      for (int k = 0; k < n; ++k) {
        residual = sub_product(residual, as_complex(space.h(i, k)), space.v(k, j));
      }
      spare = hn::MulAdd(abs1(space.v(i, j)), tolerance, hn::Sub(spare, abs1(residual)));
    }
    space.notes[j] = {spare};
  });
  team.sync();
  Mask<T> lanes = every_lane<T>();
  for (int j = 0; j < n; ++j) lanes = hn::And(lanes, hn::Lt(reals<T>(0), space.notes[j].re));
  team.sync();
  return lanes;
}

LANEWISE_END_SMALL
