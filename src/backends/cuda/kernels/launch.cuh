// A kernel is a struct of its arguments, with a call operator. The launch sets its `tiling`, if
// any.
#pragma once

#include "backends/cuda/device/staging.cuh"
#include "backends/cuda/queue.h"

namespace lanewise::gpu {

/// Asking for just one resident block keeps the compiler from spilling to make room for more.
template <class Kernel>
__global__ void __launch_bounds__(kMaxBlock, 1) run_kernel(const __grid_constant__ Kernel kernel) {
  kernel();
}

struct LaunchShape {
  Tiling tiling;
  int threads = kMaxBlock;
  SharedLayout shared = {};
};

/// The part of a view that lies in a grid, before it becomes a kernel's member.
struct ViewOnGrid {
  const Grid& grid;
  ConstView view;

  operator Operand() const { return grid(view); }  // NOLINT(*-explicit-*)
};

template <class Argument>
auto on_grid(const Grid& grid, const Argument& argument) {
  if constexpr (std::convertible_to<Argument, ConstView>) {
    return ViewOnGrid{grid, argument};
  } else if constexpr (std::same_as<Argument, Status>) {
    return Report{grid(argument.info), argument.flags};
  } else {
    return argument;
  }
}

/// Runs `Kernel{arguments...}` over a whole batch: in one launch, unless the grid's limits forbid
/// it. Views among the arguments become operands.
template <class Kernel, class... Arguments>
void launch(const Queue& queue, const Shape& batch, const LaunchShape& shape,
            const Arguments&... arguments) {
  constexpr int kSharedWithoutAsking = 48 * 1024;
  if (shape.shared.bytes() > kSharedWithoutAsking) {
    // Always the most, so that another thread's call cannot lower it under this one.
    check(cudaFuncSetAttribute(run_kernel<Kernel>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               queue.shared_limit()),
          "cudaFuncSetAttribute");
  }
  const Index group = shape.tiling.group;
  const Index boxes_each = shape.tiling.row_tiles() * shape.tiling.col_tiles();
  const Index limit = std::max<Index>(1, queue.tuning().max_blocks / boxes_each) * group;
  Grid::cover(batch, limit, [&](const Grid& grid) {
    Kernel kernel{on_grid(grid, arguments)...};
    if constexpr (requires { kernel.tiling; }) {
      kernel.tiling = shape.tiling;
      kernel.tiling.count = grid.extent(0);
    }
    cudaLaunchConfig_t config{};
    config.gridDim =
        dim3(static_cast<unsigned>(divide_up(grid.extent(0), group) * boxes_each),
             static_cast<unsigned>(grid.extent(1)), static_cast<unsigned>(grid.extent(2)));
    config.blockDim = dim3(static_cast<unsigned>(shape.threads));
    config.dynamicSmemBytes = static_cast<std::size_t>(shape.shared.bytes());
    config.stream = queue.stream();
    check(cudaLaunchKernelEx(&config, run_kernel<Kernel>, kernel), "a kernel launch");
  });
}

/// Whole warps for this many threads' worth of work, within a block's limit.
inline int threads_for(Index work) {
  return static_cast<int>(std::clamp<Index>(round_up<Index>(work, kWarp), kWarp, kMaxBlock));
}

/// The most matrices that a box of this batch can have.
inline int at_most_batch(int group, const Shape& batch) {
  return static_cast<int>(std::min<Index>(group, *std::max_element(batch.begin(), batch.end())));
}

/// For matrices that `lanes` threads each work on: how many a block takes, and with how many
/// threads. Several blocks should fit a multiprocessor, so that one computes while others load.
/// Teams take several of the tiniest matrices each, to spread the cost of starting a block.
inline LaunchShape teams_for(int lanes, int bytes_each, const Shape& batch) {
  constexpr int kFewestBytes = 16 * 1024;
  constexpr int kMostBytes = 40 * 1024;
  constexpr int kThreads = 128;
  constexpr int kMostRounds = 8;
  int teams = kThreads / lanes;
  while (teams * lanes > kWarp && teams * bytes_each > kMostBytes) teams /= 2;
  const int rounds = std::clamp(kFewestBytes / (teams * bytes_each), 1, kMostRounds);
  const int group = round_up(at_most_batch(teams * rounds, batch), lanes == 1 ? 1 : kWarp / lanes);
  return {{.group = group}, threads_for(Index{std::min(teams, group)} * lanes)};
}

}  // namespace lanewise::gpu
