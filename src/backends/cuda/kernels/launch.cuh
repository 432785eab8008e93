// A kernel is a struct of its arguments, with a call operator. The launch sets its `tiling`
// and `numbering`, if it has them.
#pragma once

#include "backends/cuda/device/staging.cuh"
#include "backends/cuda/launch.h"

namespace lanewise::gpu {

/// Asking for just one keeps the compiler from spilling to make room for more.
template <class Kernel>
constexpr int resident_blocks() {
  if constexpr (kRuntime == "cuda" && requires { Kernel::kResidentBlocks; })
    return Kernel::kResidentBlocks;
  return 1;
}
template <class Kernel>
inline constexpr int kResidentBlocksOf = resident_blocks<Kernel>();

template <class Kernel>
__global__ void __launch_bounds__(kMaxBlock, kResidentBlocksOf<Kernel>)
    run_kernel(const LANEWISE_GRID_CONSTANT Kernel kernel) {
  kernel();
}

template <class Kernel>
void start_kernel(const Launch& launch, const Kernel& kernel) {
#ifdef LANEWISE_HIP
  void* argument = const_cast<Kernel*>(&kernel);
  check(
      hipLaunchKernel(reinterpret_cast<const void*>(run_kernel<Kernel>), launch.blocks,
                      dim3(launch.threads), &argument, launch.shared_bytes, launch.queue.stream()),
      "a kernel launch");
#else
  constexpr int kSharedWithoutAsking = 48 * 1024;
  if (launch.shared_bytes > kSharedWithoutAsking) {
    // Always the most, so that another thread's call cannot lower it under this one.
    check(cudaFuncSetAttribute(run_kernel<Kernel>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               launch.queue.shared_limit()),
          "cudaFuncSetAttribute");
  }
  cudaLaunchConfig_t config{};
  config.gridDim = launch.blocks;
  config.blockDim = dim3(static_cast<unsigned>(launch.threads));
  config.dynamicSmemBytes = static_cast<std::size_t>(launch.shared_bytes);
  config.stream = launch.queue.stream();
  check(cudaLaunchKernelEx(&config, run_kernel<Kernel>, kernel), "a kernel launch");
#endif
}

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

/// Runs `Kernel{arguments...}` over a whole batch. Views among the arguments become operands.
template <class Kernel, class... Arguments>
void launch(const Queue& queue, const Shape& batch, const LaunchShape& shape,
            const Arguments&... arguments) {
  for_each_launch(queue, batch, shape, [&](const Launch& one) {
    Kernel kernel{on_grid(one.grid, arguments)...};
    if constexpr (requires { kernel.tiling; }) kernel.tiling = one.tiling;
    if constexpr (requires { kernel.numbering; }) kernel.numbering = one.grid.numbering(batch);
    start_kernel(one, kernel);
  });
}

}  // namespace lanewise::gpu
