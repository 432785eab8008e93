// x = l⁻¹ x for a lower triangle, in each way that a team can share it out.
#pragma once

#include "backends/cuda/device/products.cuh"

namespace lanewise::gpu {

/// The columns that a block takes at a time, of a triangle or of a factorisation.
inline constexpr int kPanel = 8;

/// With this many rows for each column of x, sharing out the rows is the faster way.
template <class T, class Offset>
__device__ bool has_few_columns(Matrix<T, Offset> x) {
  constexpr int kRowsPerColumn = 4;
  constexpr int kMostColumns = 8;
  return kRowsPerColumn * x.cols <= x.rows && x.cols <= kMostColumns;
}

/// Each thread takes a row, of one column at a time. There must be threads enough.
template <class Team, class T, class Offset>
__device__ void substitute_by_rows(Team& team, Matrix<T, Offset> l, bool unit_diagonal,
                                   Matrix<T, Offset> x) {
  const int i = team.rank();
  const bool active = i < l.rows;
  const Divisor<T> divisor(active && !unit_diagonal ? l.value(i, i) : from_parts<T>(1));
#pragma unroll 1
  for (int j = 0; j < x.cols; ++j) {
    T rest = active ? x(i, j) : T{};
#pragma unroll 1
    for (int k = 0; k + 1 < l.rows; ++k) {
      const bool is_below = active && i > k;
      const T entry = is_below ? l.value(i, k) : T{};
      const T solved = team.from_rank(unit_diagonal ? rest : divisor.divide(rest), k);
      if (is_below) rest = minus_product(rest, entry, solved);
    }
    if (active) x(i, j) = unit_diagonal ? rest : divisor.divide(rest);
  }
  team.sync();
}

/// Each thread takes a column, of at most N rows. Each step moves the column up a register, so that
/// indices are constant although the loop is rolled.
template <int N, class Team, class T, class Offset>
__device__ void substitute_by_columns(Team& team, Matrix<T, Offset> l, bool unit_diagonal,
                                      Matrix<T, Offset> x) {
  const int n = l.rows;
  share(team, 0, x.cols, [&](int column) {
    std::array<T, N> rest;
#pragma unroll
    for (int i = 0; i < N; ++i) rest[i] = x(std::min(i, n - 1), column);
#pragma unroll 1
    for (int k = 0; k < n; ++k) {
      const T solved = unit_diagonal ? rest[0] : Divisor<T>(l.value(k, k)).divide(rest[0]);
      x(k, column) = solved;
#pragma unroll
      for (int j = 1; j < N; ++j) {
        // Testing only every fourth entry lets the loads overlap. Those past the end are never
        // used.
        if (j % 4 == 1 && k + j >= n) break;
        rest[j - 1] = minus_product(rest[j], l.value(std::min(k + j, n - 1), k), solved);
      }
    }
  });
  team.sync();
}

/// Solves for the top rows of x with the triangle that tops the panel l, and updates the others.
template <class T, class Offset>
__device__ void substitute_panel(BlockTeam& team, Matrix<T, Offset> l, bool unit_diagonal,
                                 Matrix<T, Offset> x) {
  const int width = l.cols;
  const int below = l.rows - width;
  substitute_by_columns<kPanel>(team, l.block(0, 0, width, width), unit_diagonal, x);
  if (below == 0) return;
  // Term by term as the top rows were, so that a row equal to one of those cancels exactly.
  multiply(
      team, l.block(width, 0, below, width), x.block(0, 0, width, x.cols),
      [&](int i, int j) { return -x(width + i, j); },
      [&](int i, int j, T sum) { x(width + i, j) = T{} - sum; });
  team.sync();
}

template <class T, class Offset>
__device__ void substitute_by_panels(BlockTeam& team, Matrix<T, Offset> l, bool unit_diagonal,
                                     Matrix<T, Offset> x) {
#pragma unroll 1
  for (int first = 0; first < l.rows; first += kPanel) {
    const int left = l.rows - first;
    substitute_panel(team, l.block(first, first, left, std::min(left, int{kPanel})), unit_diagonal,
                     x.block(first, 0, left, x.cols));
  }
}

}  // namespace lanewise::gpu
