// Sorts a few values in each lane.
#pragma once

#include "small/pack.h"

LANEWISE_BEGIN_SMALL

template <class T>
LANEWISE_INLINE void swap_where(Mask<T> mask, Pack<T>& a, Pack<T>& b) {
  const Pack<T> first = a;
  const Pack<T> second = b;
  a = select(mask, second, first);
  b = select(mask, first, second);
}

/// Ascending and stable, by swaps of neighbours. follow(lanes, i) is told of each, of i and i + 1.
template <class Real, class Size, class Follow>
LANEWISE_INLINE void sort_few(Pack<Real>* values, Size count, Follow follow) {
  repeat(count, [&](int round) LANEWISE_LAMBDA {
    repeat(count, [&](int i) LANEWISE_LAMBDA {
      if ((round + i) % 2 != 0 || i + 1 == count) return;
      const Mask<Real> lanes = hn::Lt(values[i + 1].re, values[i].re);
      swap_where(lanes, values[i], values[i + 1]);
      follow(lanes, i);
    });
  });
}

LANEWISE_END_SMALL
