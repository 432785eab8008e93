// LU of a tile with few rows, a column at a time.
#pragma once

#include "backends/cpu/lanes/tile.h"
#include "backends/cpu/simd/loops.h"
#include "small/lu.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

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
    ((rows[k] = hn::Add(ints<T>(k), eliminate_step(a.from(k, k), Fixed<kOrder - k - 1>(),
                                                   Fixed<k>(), Fixed<kOrder - k - 1>(), options))),
     ...);
  }(Fixed<kOrder - 1>());
  rows[kOrder - 1] = ints<T>(kOrder - 1);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
