// Covers a batch with launches.
#pragma once

#include "backends/cuda/geometry.h"
#include "backends/cuda/queue.h"

namespace lanewise::gpu {

struct LaunchShape {
  Tiling tiling;
  int threads = kMaxBlock;
  SharedLayout shared = {};
};

struct Launch {
  const Queue& queue;
  const Grid& grid;
  Tiling tiling;  ///< with its count
  dim3 blocks;
  int threads, shared_bytes;

  [[nodiscard]] Frame frame() const;
};

/// One launch, unless the grid's limits forbid it.
void for_each_launch(const Queue& queue, const Shape& batch, const LaunchShape& shape,
                     FunctionRef<void(const Launch&)> visit);

/// Whole warps for this many threads' worth of work, within a block's limit.
int threads_for(Index work);

/// The most matrices that a box of this batch can have.
int at_most_batch(int group, const Shape& batch);

/// For matrices that `lanes` threads each work on: how many a block takes, and with how many
/// threads.
LaunchShape teams_for(int lanes, int bytes_each);

}  // namespace lanewise::gpu
