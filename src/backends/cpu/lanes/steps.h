// LU of a tile with few rows, a column at a time.
//
// A step first finds its pivots, and keeps each row's mask and multiplier in registers. Then a
// column takes its swap and its update in one visit, and no column waits for another.
#pragma once

#include "backends/cpu/lanes/tile.h"
#include "backends/cpu/simd/microkernel.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class T>
struct LuOptions {
  bool pivoting = true;
  bool lower = true;       ///< false may leave garbage in place of l, and saves swapping its rows
  Pack<T>* rhs = nullptr;  ///< a column that becomes l⁻¹ pᵀ rhs
  Prefetcher* ahead = nullptr;
};

/// The step whose pivot goes to a(0, 0), with kBelow rows below that. It swaps the `behind` columns
/// to the left, and updates those `after` and `options.rhs`, which it moves on by a row. Returns
/// the pivots' rows.
template <int kBelow, class T, class Behind, class After>
HWY_INLINE Ints<T> eliminate_step(Tile<T> a, Behind behind, After after, LuOptions<T>& options) {
  const auto each_row = [](auto visit) LANEWISE_LAMBDA {
    LANEWISE_UNROLL
    for (int i = 1; i <= kBelow; ++i) visit(i);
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
    if constexpr (!kIsFixed<After> && kBelow > kRegisters / 4) asm("" : "+r"(x.data));
    each_row([&](int i) LANEWISE_LAMBDA {
      x(i, 0) = sub_product(select(chosen[i], top, x(i, 0)), l[i], u);
    });
  };
  if (options.lower) repeat(behind, [&](int j) LANEWISE_LAMBDA { swap(a.from(0, -1 - j)); });
  repeat(after, [&](int j) LANEWISE_LAMBDA { update(a.from(0, 1 + j)); });
  if (options.rhs != nullptr) update({options.rhs++, 1});
  return search.row();
}

/// The most rows that `eliminate_few_rows` takes.
template <class T>
inline constexpr int kSteppedRows = kLanes<T> == 1  ? 2
                                    : kIsComplex<T> ? 8
                                                    : 13;

/// Factors m x n in place, and swaps the `behind` columns before it too. Its first row is row
/// `first` of the matrix, and step k swapped that and rows[k].
template <class T>
void eliminate_few_rows(Tile<T> a, int m, int n, int behind, int first, Ints<T>* rows,
                        const LuOptions<T>& options);

/// The same for a square that stays in registers.
template <class T, int kOrder>
HWY_INLINE void eliminate_few_rows(Tile<T> a, Fixed<kOrder> /*n*/, Ints<T>* rows,
                                   LuOptions<T> options) {
  [&]<int... k>(std::integer_sequence<int, k...>) LANEWISE_LAMBDA {
    ((rows[k] =
          hn::Add(ints<T>(k), eliminate_step<kOrder - k - 1>(a.from(k, k), Fixed<k>(),
                                                             Fixed<kOrder - k - 1>(), options))),
     ...);
  }(Fixed<kOrder - 1>());
  rows[kOrder - 1] = ints<T>(kOrder - 1);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
