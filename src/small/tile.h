// A tile is one matrix per lane: a matrix of packs.
#pragma once

#include "small/pack.h"

LANEWISE_BEGIN_SMALL

/// A cursor into a row-major tile. kStep = -1 runs through each row backwards.
template <class T, int kStep = 1>
struct Tile {
  Pack<T>* data;
  Index stride;

  LANEWISE_INLINE Pack<T>& operator()(Index i, Index j) const { return *from(i, j).data; }
  [[nodiscard]] LANEWISE_INLINE Pack<T> load(Index i, Index j) const { return (*this)(i, j); }
  LANEWISE_INLINE void store(Index i, Index j, Pack<T> value) const { (*this)(i, j) = value; }
  /// It may lie past the end, where there is no entry to take the address of.
  [[nodiscard]] LANEWISE_INLINE Tile from(Index i, Index j) const {
    return {data + i * stride + j * kStep, stride};
  }

  /// The first n rows, last first.
  [[nodiscard]] LANEWISE_INLINE Tile upside_down(Index n) const {
    return {from(n - 1, 0).data, -stride};
  }
  /// The leading n x n block turned by half a circle, which makes an upper triangle a lower one.
  [[nodiscard]] LANEWISE_INLINE Tile<T, -kStep> turned(Index n) const {
    return {from(n - 1, n - 1).data, -stride};
  }
};

/// A cursor into a tile that may be read as its transpose.
template <class T>
struct Grid {
  Pack<T>* data;
  Index row_stride, col_stride;

  LANEWISE_INLINE static Grid of(Tile<T> tile) { return {tile.data, tile.stride, 1}; }

  LANEWISE_INLINE Pack<T>& operator()(Index i, Index j) const { return *from(i, j).data; }
  [[nodiscard]] LANEWISE_INLINE Pack<T> load(Index i, Index j) const { return (*this)(i, j); }
  LANEWISE_INLINE void store(Index i, Index j, Pack<T> value) const { (*this)(i, j) = value; }
  [[nodiscard]] LANEWISE_INLINE Grid from(Index i, Index j) const {
    return {data + i * row_stride + j * col_stride, row_stride, col_stride};
  }
  [[nodiscard]] LANEWISE_INLINE Grid transposed(bool flip = true) const {
    return flip ? Grid{data, col_stride, row_stride} : *this;
  }
};

/// Sets each entry of a cursor's leading block to entry(i, j).
template <class Cursor, class Entry>
LANEWISE_INLINE void assign(Cursor x, Index rows, Index cols, Entry entry) {
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < cols; ++j) x.store(i, j, entry(i, j));
  }
}

/// `to` has these sizes.
template <class T>
LANEWISE_INLINE void set_adjoint(Tile<T> to, Tile<T> from, int rows, int cols) {
  assign(to, rows, cols, [&](Index i, Index j) LANEWISE_LAMBDA { return conj(from(j, i)); });
}

template <class T>
LANEWISE_INLINE void conjugate_in_place(Tile<T> x, int rows, int cols) {
  if (kIsComplex<T>)
    assign(x, rows, cols, [&](Index i, Index j) LANEWISE_LAMBDA { return conj(x(i, j)); });
}

template <class T, class Size>
LANEWISE_INLINE void transpose_in_place(Tile<T> a, Size n) {
  repeat(n, [&](int i) LANEWISE_LAMBDA {
    for (int j = 0; j < i; ++j) {
      const Pack<T> below = a(i, j);
      a(i, j) = a(j, i);
      a(j, i) = below;
    }
  });
}

template <class T, class Size>
LANEWISE_INLINE void set_identity(Size n, Tile<T> x) {
  repeat(n, [&](int i) LANEWISE_LAMBDA {
    for (int j = 0; j < n; ++j) x(i, j) = splat(T{0});
    x(i, i) = splat(T{1});
  });
}

LANEWISE_END_SMALL
