// Householder's reduction to Hessenberg's form, which is zero below the subdiagonal.
#pragma once

#include "small/reflectors.h"
#include "small/schur/space.h"

LANEWISE_BEGIN_SMALL

/// Multiplies each row of x from `first` to `end` by 1 - tau u uᴴ, or with kConjugated by its
/// conjugate.
template <bool kConjugated, class Team, class T>
LANEWISE_INLINE void reflect_rows_of(Team& team, Grid<T> x, int first, int end, const Pack<T>* u,
                                     int length, Pack<T> tau) {
  const auto given = [](Pack<T> entry)
                         LANEWISE_LAMBDA { return kConjugated ? conj(entry) : entry; };
  team.share_blocks(first, end, [&](int top, auto rows) LANEWISE_LAMBDA {
    const Grid<T> block = x.from(top, 0);
    Pack<T> along[decltype(rows)::value];
    repeat(rows, [&](int r) LANEWISE_LAMBDA { along[r] = mul(block(r, 0), given(u[0])); });
    for (int j = 1; j < length; ++j) {
      const Pack<T> entry = given(u[j]);
      repeat(rows,
             [&](int r) LANEWISE_LAMBDA { along[r] = add_product(along[r], block(r, j), entry); });
    }
    repeat(rows, [&](int r) LANEWISE_LAMBDA { along[r] = mul(along[r], given(tau)); });
    for (int j = 0; j < length; ++j) {
      const Pack<T> entry = given(u[j]);
      repeat(rows, [&](int r) LANEWISE_LAMBDA {
        block(r, j) = sub_conj_product(block(r, j), entry, along[r]);
      });
    }
  });
}

template <class Team, class T>
LANEWISE_INLINE void reduce_to_hessenberg(Team& team, const SchurSpace<T>& space) {
  const int n = space.n;
  const Tile<T> h = space.h;
  Pack<T>* const u = space.log;
  for (int k = 1; k + 1 < n; ++k) {
    team.poll();
    Vec<T> rest = reals<T>(0);
    for (int i = k + 1; i < n; ++i) rest = add_real_product(rest, h(i, k - 1), h(i, k - 1));
    const Reflector<T> reflector = reflector_of(without_negative_zeros(h(k, k - 1)), rest);
    team.sync();
    team.share(k, n, [&](int i) LANEWISE_LAMBDA {
      u[i - k] = i == k ? reflector.head : h(i, k - 1);
      h(i, k - 1) = from_real<T>(i == k ? reflector.beta : reals<T>(0));
    });
    team.sync();
    const Grid<T> columns = Grid<T>::of(h.from(k, 0)).transposed();
    reflect_rows_of<true>(team, columns, k, n, u, n - k, reflector.tau);
    team.sync();
    for (int side = 0; side < (space.has_vectors() ? 2 : 1); ++side) {
      const Grid<T> rows = Grid<T>::of((side == 0 ? h : space.z).from(0, k));
      reflect_rows_of<false>(team, rows, 0, n, u, n - k, reflector.tau);
    }
    team.sync();
  }
}

LANEWISE_END_SMALL
