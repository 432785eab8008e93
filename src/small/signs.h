// The sign rule: the first largest entry of a unit vector is real and positive.
#pragma once

#include "small/pack.h"

LANEWISE_BEGIN_SMALL

template <class T>
LANEWISE_INLINE Vec<T> negated_if(Mask<T> lanes, Vec<T> x) {
  return hn::IfThenElse(lanes, hn::Neg(x), x);
}

/// -1 or 1, and 1 for either zero.
template <class T>
LANEWISE_INLINE Vec<T> sign_of(Vec<T> x) {
  return negated_if<T>(hn::Lt(x, reals<T>(0)), reals<T>(1));
}

/// Applies the rule to the first column of a cursor, and returns the factor that did it. Entries
/// within 8 eps of the largest count as tied, and the one chosen is raised until no other exceeds
/// it. Zeros come out positive, whatever a lane's neighbours made of their signs.
template <class T, class Cursor, class Size>
LANEWISE_INLINE Pack<T> fix_sign(Cursor x, Size n) {
  constexpr auto kEps = std::numeric_limits<RealOf<T>>::epsilon();
  // The modulus, or for complex entries its square.
  const auto size_of = [](Pack<T> entry) LANEWISE_LAMBDA {
    return kIsComplex<T> ? real_product(entry, entry) : hn::Abs(entry.re);
  };

  Vec<T> largest = reals<T>(0);
  repeat(n, [&](int i) LANEWISE_LAMBDA {
    largest = guards() || i > 0 ? hn::Max(largest, size_of(x.load(i, 0))) : size_of(x.load(i, 0));
  });

  const Vec<T> tied = hn::Mul(largest, reals<T>(1 - (kIsComplex<T> ? 16 : 8) * kEps));
  // Without guards no vector is zero or NaN, so the last entry leads if no other does.
  Pack<T> lead = guards() ? splat(T{1}) : x.load(n - 1, 0);
  Ints<T> row = ints<T>(guards() ? 0 : n - 1);
  repeat(n, [&](int back) LANEWISE_LAMBDA {
    const Index i = n - 1 - back;
    const Mask<T> leads = hn::Lt(tied, size_of(x.load(i, 0)));
    lead = select(leads, x.load(i, 0), lead);
    row = select_ints<T>(leads, ints<T>(i), row);
  });
  const auto is_lead = [&](int i) LANEWISE_LAMBDA { return equal<T>(row, ints<T>(i)); };

  if constexpr (kIsComplex<T>) {
    const Vec<T> length = hn::Sqrt(size_of(lead));
    const Pack<T> factor{hn::Div(lead.re, length), hn::Div(hn::Neg(lead.im), length)};
    Vec<T> rival = reals<T>(0);
    repeat(n, [&](int i) LANEWISE_LAMBDA {
      const Pack<T> entry = add(mul(x.load(i, 0), factor), splat(T{0}));
      rival = hn::Max(rival, hn::IfThenZeroElse(is_lead(i), size_of(entry)));
      x.store(i, 0, entry);
    });
    // The lead must win however a modulus is rounded.
    lead = from_real<T>(hn::Max(length, hn::Mul(hn::Sqrt(rival), reals<T>(1 + 3 * kEps))));
    repeat(n,
           [&](int i) LANEWISE_LAMBDA { x.store(i, 0, select(is_lead(i), lead, x.load(i, 0))); });
    return factor;
  } else {
    const Pack<T> factor{hn::CopySign(reals<T>(1), lead.re)};
    repeat(n, [&](int i) LANEWISE_LAMBDA {
      x.store(i, 0, select(is_lead(i), {largest}, add_product(splat(T{0}), x.load(i, 0), factor)));
    });
    return factor;
  }
}

LANEWISE_END_SMALL
