// Backward kernels test in lanes what may be a tie, or a dependent column. The few matrices that
// this picks are judged one at a time, as their rules would judge them.
#pragma once

#include "backends/cpu/entries.h"
#include "backends/cpu/lanes/vjp.h"
#include "backends/dependence.h"
#include "backends/ties.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// No tie among these sorted values is wider.
template <class Real>
HWY_INLINE Vec<Real> widest_tie(Tile<Real> w, int n) {
  const Vec<Real> top = hn::Max(hn::Abs(w(0, 0).re), hn::Abs(w(n - 1, 0).re));
  return hn::Mul(hn::Max(top, reals<Real>(std::numeric_limits<Real>::min())),
                 reals<Real>(kResolution<Real>));
}

/// One matrix of a decomposition and its gradients. An eigenproblem has no `u` and `gu`.
template <class T>
struct Decomposition {
  using Real = RealOf<T>;

  Entries<const Real> w, gw;
  Entries<const T> v, gv;
  Entries<const T> u = {}, gu = {};

  [[nodiscard]] HWY_NOINLINE bool has_gradient(Modes modes) const {
    const Index n = w.rows;
    const Scratch<Real> room(2 * n);
    const auto columns = Strided<Real>::row_major(room.data(), n, 1, 1);
    const Entries flushed(columns, 0);
    find_slack<Real>(w, v, u, flushed, Entries(columns, 1), modes);
    const Ties<Real, Entries<const Real>> ties{w, Entries<const Real>(columns, 1), gw, modes,
                                               std::numeric_limits<Real>::epsilon()};
    const auto pull = [&](Index j) { return largest_entry(gv, j) + largest_entry(gu, j); };
    for (Index j = 0; j < n; ++j) {
      // The phase of a complex left vector is that of a v, which is nothing at a value of zero.
      if (modes == Modes::singular && flushed(j, 0) == 0 &&
          blows_up<Real>(largest_entry(gu, j), w(j, 0), largest_entry(gw, 0)))
        return false;
      for (Index i = 0; i < n; ++i) {
        if (ties.is_undefined(i, j, pull)) return false;
      }
    }
    return true;
  }
};

template <class T>
HWY_NOINLINE bool is_dependent(Entries<const T> factor, Entries<const T> q, Index pivots) {
  const Scratch<T> y(pivots);
  return first_dependent<RealOf<T>>(factor, q,
                                    Entries(Strided<T>::row_major(y.data(), pivots, 1, 1))) >= 0;
}

/// The lanes in which `first_dependent` may find one of the first `pivots`, by the same estimate.
template <class T, class Size>
HWY_INLINE Mask<T> may_be_dependent(Tile<T> r, Size n, int pivots) {
  Pack<T> y[kBound<Size>];
  Mask<T> found = hn::FirstN(Tag<T>(), 0);
  repeat(n, [&](int j) LANEWISE_LAMBDA {
    if (j >= pivots) return;
    Vec<T> size = abs1(r(j, j));
    Pack<T> sum = splat(T{0});
    for (int i = 0; i < j; ++i) {
      size = hn::Max(size, abs1(r(i, j)));
      sum = sub_product(sum, r(i, j), y[i]);
    }
    sum.re = hn::Add(sum.re, hn::CopySign(size, sum.re));
    y[j] = divide(sum, r(j, j));
    found = hn::Or(found, hn::Not(hn::Lt(abs1(y[j]), reals<T>(kMostCancellation<RealOf<T>> / 2))));
  });
  return found;
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
