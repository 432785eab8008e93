// A thread for each entry of each matrix, for work that reads and writes its operands in place.
#pragma once

#include "backends/cuda/kernels/launch.cuh"

namespace lanewise::gpu {

template <class Step>
struct EachEntry {
  Step step;
  Tiling tiling = {};

  __device__ void operator()() const {
    const Box box = Box::of(tiling);
    const Walk walk(box.rows, box.cols);
    const int total = box.count * box.rows * box.cols;
#pragma unroll 1
    for (int number = thread_index(); number < total; number += block_size()) {
      const Place at = walk.at(number);
      step(box.first + at.slot, box.row + at.i, box.col + at.j);
    }
  }
};

/// Few entries for a thread, since one may stand for a loop over a column.
inline LaunchShape shape_for_entries(const Shape& batch, Index rows, Index cols) {
  const int entries = rows == 1 || cols == 1 ? kMaxBlock : 4 * kMaxBlock;
  Tiling tiling = Tiling::of(rows, cols, entries);
  tiling.group = at_most_batch(tiling.group, batch);
  return {tiling, threads_for(tiling.group * tiling.tile_rows * tiling.tile_cols)};
}

/// Calls `Step{arguments...}(position, i, j)`, with neighbouring threads along a row.
template <class Step, class... Arguments>
void for_each_entry(const Queue& queue, const Shape& batch, Index rows, Index cols,
                    const Arguments&... arguments) {
  launch<EachEntry<Step>>(queue, batch, shape_for_entries(batch, rows, cols), arguments...);
}

/// The same over the entries of `like`, with `Step<T>` for its arithmetic type.
template <template <class> class Step, class... Arguments>
void for_each_entry_of(const Queue& queue, const ConstView& like, const Arguments&... arguments) {
  with_scalar(like.dtype(), [&]<class T>(T) {
    for_each_entry<Step<T>>(queue, like.batch_shape(), like.rows(), like.cols(), arguments...);
  });
}

}  // namespace lanewise::gpu
