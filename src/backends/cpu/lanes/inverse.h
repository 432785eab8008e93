// The inverse of a tile from its LU: u⁻¹ l⁻¹ pᵀ, a row at a time, with pᵀ made on the way.
#pragma once

#include "backends/cpu/lanes/algorithms.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// Row i of pᵀ a is row sources[i] of a. This follows each row back through the swaps.
template <class T, class Size>
HWY_INLINE void trace_rows(const Ints<T>* pivots, Size n, Ints<T>* sources) {
  repeat(n, [&](int step) LANEWISE_LAMBDA {
    const int k = n - 1 - step;
    const Ints<T> other = sources[k] = pivots[k];
    for (int i = k + 1; i < n; ++i)
      sources[i] = select_ints<T>(equal<T>(sources[i], other), ints<T>(k), sources[i]);
  });
}

/// kCols columns of the inverse, from column `left` on.
template <int kCols, class T, class Size>
HWY_INLINE void invert_strip(Tile<T> lu, Size n, const Ints<T>* sources,
                             const Reciprocal<T>* reciprocals, Tile<T> x, int left) {
  const auto subtract = [&](auto& row, int i, int k) LANEWISE_LAMBDA {
    row.for_each([&, factor = lu(i, k)](int, int j, Pack<T>& entry)
                     LANEWISE_LAMBDA { entry = sub_product(entry, factor, x(k, j)); });
  };
  repeat(n, [&](int i) LANEWISE_LAMBDA {
    Registers<T, 1, kCols> row;
    row.for_each(
        [source = hn::Sub(sources[i], ints<T>(left))](int, int j, Pack<T>& entry) LANEWISE_LAMBDA {
          entry = from_real<T>(hn::IfThenElseZero(equal<T>(source, ints<T>(j)), reals<T>(1)));
        });
    for (int k = 0; k < i; ++k) subtract(row, i, k);
    row.store(x.from(i, 0));
  });
  repeat(n, [&](int step) LANEWISE_LAMBDA {
    const int i = n - 1 - step;
    Registers<T, 1, kCols> row;
    row.load(x.from(i, 0));
    for (int k = n - 1; k > i; --k) subtract(row, i, k);
    row.for_each([&, reciprocal = reciprocals[i]](int, int j, Pack<T> entry)
                     LANEWISE_LAMBDA { x(i, j) = divide(entry, reciprocal); });
  });
}

template <class T>
void invert_lu(Tile<T> lu, int n, const Pivots<T>& pivots, Tile<T> x);

template <class T, int kOrder>
HWY_INLINE void invert_lu(Tile<T> lu, Fixed<kOrder> n, const Pivots<T, Fixed<kOrder>>& pivots,
                          Tile<T> x) {
  Reciprocals<T, Fixed<kOrder>> reciprocals;
  reciprocals.compute(lu, n);
  Ints<T> sources[kOrder];
  trace_rows<T>(pivots.at, n, sources);
  invert_strip<kOrder>(lu, n, sources, reciprocals.at, x, 0);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
