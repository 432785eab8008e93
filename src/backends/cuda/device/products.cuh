// Products of matrices of any layout, by a team.
#pragma once

#include "backends/cuda/device/matrix.cuh"
#include "backends/cuda/device/team.cuh"

namespace lanewise::gpu {

/// A product is cut into patches of kPatch x kPatch entries, each summed in one thread's registers.
inline constexpr int kPatch = 4;

constexpr int patches_along(int length) { return divide_up(length, int{kPatch}); }

/// One patch of `multiply`. Its rows and columns are spread over the whole product, so that
/// neighbouring threads read neighbouring entries.
template <class T, class Offset, class Start, class Emit>
__device__ __forceinline__ void multiply_patch(Matrix<T, Offset> a, Matrix<T, Offset> b,
                                               int patch_row, int patch_col, Start start,
                                               Emit emit) {
  const auto row = [&](int r) { return patch_row + r * patches_along(a.rows); };
  const auto col = [&](int c) { return patch_col + c * patches_along(b.cols); };
  std::array<std::array<T, kPatch>, kPatch> sums{};
#pragma unroll
  for (int r = 0; r < kPatch; ++r) {
#pragma unroll
    for (int c = 0; c < kPatch; ++c) {  // past the edge, from an entry that is this thread's too
      sums[r][c] =
          start(row(r) < a.rows ? row(r) : patch_row, col(c) < b.cols ? col(c) : patch_col);
    }
  }
#pragma unroll 2
  for (int k = 0; k < a.cols; ++k) {
    std::array<T, kPatch> right;
#pragma unroll
    for (int c = 0; c < kPatch; ++c) right[c] = b.value(k, std::min(col(c), b.cols - 1));
#pragma unroll
    for (int r = 0; r < kPatch; ++r) {
      const T left = a.value(std::min(row(r), a.rows - 1), k);
#pragma unroll
      for (int c = 0; c < kPatch; ++c) sums[r][c] = plus_product(sums[r][c], left, right[c]);
    }
  }
#pragma unroll
  for (int r = 0; r < kPatch; ++r) {
#pragma unroll
    for (int c = 0; c < kPatch; ++c) {
      if (row(r) < a.rows && col(c) < b.cols) emit(row(r), col(c), sums[r][c]);
    }
  }
}

/// Calls `emit(i, j, sum)` for each entry of a b, whose terms are added in order to `start(i, j)`.
template <class Team, class T, class Offset, class Start, class Emit>
__device__ void multiply(Team& team, Matrix<T, Offset> a, Matrix<T, Offset> b, Start start,
                         Emit emit) {
  const int across = patches_along(b.cols);
  share(team, 0, patches_along(a.rows) * across,
        [&](int patch) { multiply_patch(a, b, patch / across, patch % across, start, emit); });
}

template <class Team, class T, class Offset, class Emit>
__device__ void multiply(Team& team, Matrix<T, Offset> a, Matrix<T, Offset> b, Emit emit) {
  multiply(team, a, b, [](int, int) { return T{}; }, emit);
}

}  // namespace lanewise::gpu
