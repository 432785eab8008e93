// Long sums that keep their rounding errors, and add them back.
#pragma once

#include "small/pack.h"

LANEWISE_BEGIN_SMALL

/// Kahan's step: adds `part` to `total`, and leaves in `part` what that rounded away.
template <class T>
LANEWISE_INLINE void carry_over(Pack<T>& part, Pack<T>& total) {
  const Pack<T> before = std::exchange(total, add(total, part));
  part = sub_scaled(part, sub_scaled(total, before, reals<T>(1)), reals<T>(1));
}

/// Calls body(j) for j in [begin, end), which adds a term to each of `sums`. They are carried over
/// after every `run` terms, so their errors are those of one run, however many follow.
template <class T, int kCount, class Integer, class Body>
LANEWISE_INLINE void sum_in_runs(Pack<T> (&sums)[kCount], Integer begin, Integer end, Integer run,
                                 Body body) {
  if (__builtin_expect(end - begin <= run, true)) {
    for (Integer j = begin; j < end; ++j) body(j);
    return;
  }
  Pack<T> totals[kCount];
  set_zero(totals);
  while (begin < end) {
    for (const Integer stop = std::min(end, begin + run); begin < stop; ++begin) body(begin);
    repeat(Fixed<kCount>(), [&](int r) LANEWISE_LAMBDA { carry_over(sums[r], totals[r]); });
  }
  repeat(Fixed<kCount>(), [&](int r) LANEWISE_LAMBDA { sums[r] = add(totals[r], sums[r]); });
}

LANEWISE_END_SMALL
