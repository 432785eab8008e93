// An exact kernel is compiled at run time for one plan: its sizes, flags and layouts. Its source
// is that of any kernel, which first overwrites those arguments with the same values as constants.
// The compiler then unrolls its loops, and drops the branches that it cannot take.
#pragma once

#include "backends/cuda/device/simt.cuh"

namespace lanewise::gpu {

__device__ __forceinline__ void assume(bool holds) {
#ifdef __CUDACC__
  __builtin_assume(holds);
#else
  if (!holds) __builtin_unreachable();
#endif
}

__device__ __forceinline__ void fix(Index& argument, int known) {
  if (known != Layout::kVaries) argument = known;
}

__device__ __forceinline__ void fix(Operand& x, const Layout& known) {
  if (known.is_present == 0) x.data = nullptr;
  assume(known.is_present == 0 || x.data != nullptr);
  x.dtype = known.dtype;
  x.conjugated = known.conjugated;
  x.native = known.native;
  x.aligned = known.aligned;
  fix(x.row_stride, known.row_stride);
  fix(x.col_stride, known.col_stride);
  // With a loop here, the compiler would see no constant until it had finished unrolling.
  fix(x.batch_strides[0], known.batch_strides[0]);
  fix(x.batch_strides[1], known.batch_strides[1]);
  fix(x.batch_strides[2], known.batch_strides[2]);
}

__device__ __forceinline__ void fix(Tiling& tiling, const Frame& known) {
  assume(block_size() == known.threads);
  assume(threadIdx.x < static_cast<unsigned>(known.threads));
  tiling.group = known.group;
  tiling.tile_rows = known.tile_rows;
  tiling.tile_cols = known.tile_cols;
  fix(tiling.rows, known.rows);
  fix(tiling.cols, known.cols);
}

}  // namespace lanewise::gpu
