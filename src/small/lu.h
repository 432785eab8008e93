// LU of a tile with few rows, each lane with its own pivots.
#pragma once

#include "backends/lost_pivots.h"
#include "small/microkernel.h"
#include "small/tile.h"

LANEWISE_BEGIN_SMALL

class Prefetcher;

template <class T>
struct LuOptions {
  bool pivoting = true;
  bool lower = true;       ///< false may leave garbage in place of l, and saves swapping its rows
  Pack<T>* rhs = nullptr;  ///< a column that becomes l⁻¹ pᵀ rhs
  Prefetcher* ahead = nullptr;
};

/// Step k of each lane's LU swapped rows k and at[k], counting from 0.
template <class T, class Size = int>
struct Pivots {
  Ints<T> at[kBound<Size>];
};

/// The step whose pivot goes to a(0, 0), with rows `below` that. It swaps the `behind` columns to
/// the left, and updates those `after` and `options.rhs`, which it moves on by a row. Returns the
/// pivots' rows.
///
/// It first finds the pivots, and keeps each row's mask and multiplier in registers. Then a column
/// takes its swap and its update in one visit, and no column waits for another.
template <class T, class Below, class Behind, class After>
LANEWISE_INLINE Ints<T> eliminate_step(Tile<T> a, Below below, Behind behind, After after,
                                       LuOptions<T>& options) {
  constexpr int kBelow = kBound<Below>;
  const auto each_row = [below](auto visit) LANEWISE_LAMBDA {
    const int last = below;
    LANEWISE_UNROLL
    for (int i = 1; i <= last; ++i) visit(i);
  };
  const Pack<T> displaced = a(0, 0);
  Pack<T> pivot = displaced;
  PivotSearch<T> search(pivot, ints<T>(0), options.pivoting);
  each_row([&](int i) LANEWISE_LAMBDA {
    pivot = select(search.see(a(i, 0), ints<T>(i)), a(i, 0), pivot);
  });
  a(0, 0) = pivot;

  const Divisor<T> divisor(nonzero(pivot));
  Mask<T> chosen[kBelow + 1];
  Pack<T> l[kBelow + 1];
  each_row([&](int i) LANEWISE_LAMBDA {
    chosen[i] = equal<T>(search.row(), ints<T>(i));
    l[i] = a(i, 0) = divisor.divide(select(chosen[i], displaced, a(i, 0)));
  });

  const auto swap = [&](Tile<T> x) LANEWISE_LAMBDA {
    const Pack<T> top = x(0, 0);
    Pack<T> u = top;
    each_row([&](int i) LANEWISE_LAMBDA {
      u = select(chosen[i], x(i, 0), u);
      x(i, 0) = select(chosen[i], top, x(i, 0));
    });
    x(0, 0) = u;
  };
  const auto update = [&](Tile<T> x) LANEWISE_LAMBDA {
    const Pack<T> top = x(0, 0);
    Pack<T> u = top;
    each_row([&](int i) LANEWISE_LAMBDA { u = select(chosen[i], x(i, 0), u); });
    x(0, 0) = u;
    // Or the compiler spills the column that it has just read, only to spare reading it again.
    if constexpr (kIsFixed<Below> && !kIsFixed<After> && kBelow > kRegisters / 4)
      asm("" : "+r"(x.data));
    each_row([&](int i) LANEWISE_LAMBDA {
      x(i, 0) = sub_product(select(chosen[i], top, x(i, 0)), l[i], u);
    });
  };
  if (options.lower) repeat(behind, [&](int j) LANEWISE_LAMBDA { swap(a.from(0, -1 - j)); });
  repeat(after, [&](int j) LANEWISE_LAMBDA { update(a.from(0, 1 + j)); });
  if (options.rhs != nullptr) update({options.rhs++, 1});
  return search.row();
}

/// x = pᵀ x, or with `undo` p x, for n `Pivots::at`. entry(i) points to entry i of the column x.
template <class T, class Size, class Entry>
LANEWISE_INLINE void permute_column(const Ints<T>* rows, Size n, bool undo, Entry entry) {
  const auto swap = [&](int k) LANEWISE_LAMBDA {
    const Pack<T> top = *entry(k);
    for (int i = k + 1; i < n; ++i) {
      const Mask<T> chosen = equal<T>(rows[k], ints<T>(i));
      *entry(k) = select(chosen, *entry(i), *entry(k));
      *entry(i) = select(chosen, top, *entry(i));
    }
  };
  if (undo) {
    repeat(n, [&](int step) LANEWISE_LAMBDA { swap(n - 1 - step); });
  } else {
    repeat(n, swap);
  }
}

/// Whether a pivot may be zero or lost, given the sum of the squares above it in u. No multiplier
/// is much above 1, so those bound its terms. A square that overflows errs on the safe side.
template <class T>
LANEWISE_INLINE Mask<T> is_suspect(Pack<T> pivot, Vec<T> squares_above, Index n) {
  const Pack<T> raised = scale(pivot, reals<T>(1 / suspect_pivot<RealOf<T>>(n)));
  return hn::Le(real_product(raised, raised), squares_above);
}

/// Whether any pivot may be. Without guards, so is each that is too small to have a reciprocal.
template <class T, class Size>
LANEWISE_INLINE Mask<T> has_suspect_pivot(Tile<T> u, Size n) {
  Mask<T> suspects = guards()
                         ? is_zero(u(0, 0))
                         : hn::Lt(abs1(u(0, 0)), reals<T>(std::numeric_limits<RealOf<T>>::min()));
  repeat(n, [&](int k) LANEWISE_LAMBDA {
    if (k == 0) return;
    Vec<T> squares = real_product(u(0, k), u(0, k));
    for (int j = 1; j < k; ++j) squares = add_real_product(squares, u(j, k), u(j, k));
    suspects = hn::Or(suspects, is_suspect(u(k, k), squares, n));
  });
  return suspects;
}

LANEWISE_END_SMALL
