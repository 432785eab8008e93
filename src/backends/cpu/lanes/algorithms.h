// Factorisations and substitutions on a tile, each lane with its own pivots.
//
// For a fixed size these unroll into the caller. For an `int` they are calls into algorithms.cc.
#pragma once

#include "backends/cpu/lanes/steps.h"
#include "small/cholesky.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// The block of a tile that fits the registers.
template <class T>
inline constexpr int kTileRows = kIsComplex<T> ? kRegisters / 8 : kRegisters / 16 + 2;
template <class T>
inline constexpr int kTileCols = kIsComplex<T> ? 2 : 4;

template <class T, int kRows, int kCols>
HWY_INLINE void subtract_from_block(Tile<T> c, Tile<T> a, Tile<T> b, int depth, bool overwrite) {
  Registers<T, kRows, kCols> block;
  overwrite ? block.clear() : block.load(c);
  block.template accumulate<-1>(a, b, depth);
  block.store(c);
}

/// c -= a b, or with `overwrite` c = -a b.
template <class T>
void subtract_product(Tile<T> c, Tile<T> a, Tile<T> b, int rows, int cols, int depth,
                      bool overwrite = false);

template <class T, int kOrder>
HWY_INLINE void subtract_product(Tile<T> c, Tile<T> a, Tile<T> b, Fixed<kOrder> rows,
                                 Fixed<kOrder> /*cols*/, int depth, bool overwrite = false) {
  repeat(rows, [&](int i) LANEWISE_LAMBDA {
    subtract_from_block<T, 1, kOrder>(c.from(i, 0), a.from(i, 0), b, depth, overwrite);
  });
}

/// The same for an n x n c, of which entries below the diagonal may be left out.
template <class T, class Size>
HWY_INLINE void subtract_upper_product(Tile<T> c, Tile<T> a, Tile<T> b, Size n, int depth,
                                       bool overwrite) {
  if constexpr (kIsFixed<Size>) return subtract_product(c, a, b, n, n, depth, overwrite);
  for (int j = 0; j < n; j += kTileCols<T>) {
    const int end = std::min<int>(j + kTileCols<T>, n);
    subtract_product(c.from(0, j), a, b.from(0, j), end, end - j, depth, overwrite);
  }
}

/// x = pᵀ x, or with `undo` p x, for the `Pivots::at` of n x n factors.
template <class T>
void permute_rows(const Ints<T>* rows, int n, Tile<T> x, int cols, bool undo);

template <class T, int kOrder>
HWY_INLINE void permute_rows(const Ints<T>* rows, Fixed<kOrder> n, Tile<T> x, int cols, bool undo) {
  for (int j = 0; j < cols; ++j) {
    Registers<T, kOrder, 1> column;
    column.load(x.from(0, j));
    permute_column<T>(rows, n, undo, [&](int i) LANEWISE_LAMBDA { return column.at[i]; });
    column.store(x.from(0, j));
  }
}

/// The largest order for which the commonest calls, which are all LU, have a kernel of their own.
template <class T>
inline constexpr int kUnrolledLu = kIsComplex<T> || kLanes<T> == 1 ? kUnrolledOrder<T> : 6;

/// Factors m x n in place.
template <class T>
void factor_lu(Tile<T> a, int m, int n, Pivots<T>& pivots, const LuOptions<T>& options = {});

template <class T, int kOrder>
HWY_INLINE void factor_lu(Tile<T> a, Fixed<kOrder> /*m*/, Fixed<kOrder> n,
                          Pivots<T, Fixed<kOrder>>& pivots, LuOptions<T> options = {}) {
  eliminate_few_rows(a, n, pivots.at, options);
}

/// Reads the lower triangle, and leaves l there and lᴴ above. A lane that fails has 0 or NaN on the
/// diagonal at that step.
template <class T>
void factor_cholesky(Tile<T> a, int n, Prefetcher* ahead = nullptr);

template <class T, int kOrder>
HWY_INLINE void factor_cholesky(Tile<T> a, Fixed<kOrder> n, Prefetcher* ahead = nullptr) {
  if (kOrder <= kUnrolledOrder<T>) ahead = nullptr;
  repeat(n, [&](int k) LANEWISE_LAMBDA {
    if (ahead != nullptr) ahead->step();
    cholesky_column(a, n, k);
  });
}

/// x = triangle(a)⁻¹ x.
template <class T>
void substitute(Tile<T> a, int n, Triangle triangle, Diagonal<T> diagonal, Tile<T> x, int cols);

template <class T, int kOrder>
HWY_INLINE void substitute(Tile<T> a, Fixed<kOrder> n, Triangle triangle, Diagonal<T> diagonal,
                           Tile<T> x, int cols) {
  for (int j = 0; j < cols; ++j) {
    if (triangle == Triangle::lower) {
      substitute_block<T, kOrder, 1>(a, diagonal, x.from(0, j), 0);
    } else {
      substitute_block<T, kOrder, 1>(a.turned(n), diagonal.from(n - 1, -1),
                                     x.from(0, j).upside_down(n), 0);
    }
  }
}

/// The reciprocals of a diagonal, for substitutions with several columns.
template <class T, class Size = int>
struct Reciprocals {
  Reciprocal<T> at[kBound<Size>];

  HWY_INLINE void compute(Tile<T> a, Size n) {
    repeat(n, [&](int k) LANEWISE_LAMBDA { at[k] = reciprocal_of(a(k, k)); });
  }
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
