// What a back end offers if it can run generated CUDA C. One that declines them gets a replay.
#pragma once

#include <span>
#include <string>

#include "core/memo.h"
#include "lanewise/view.h"

namespace lanewise::gpu {

/// The threads of a block. Warps work by themselves, so small blocks fill a multiprocessor best.
inline constexpr int kGeneratedBlock = 64;

struct Limits {
  int warp = 32;
  Index blocks = 0;       ///< of a grid
  Index slab_bytes = 0;   ///< of a launch's temporaries
  Index small_bytes = 0;  ///< of the largest matrix in a single call that is to be generated
};

struct LimitsTask {
  static constexpr std::string_view kName = "limits of a generated kernel";
  Limits* found;
};

struct Source {
  std::string text;
  int shared_bytes = 0;
  Index workspace_words = 0;  ///< for each thread
  Index sums = 0;             ///< the words of the summed outputs
  /// The back end's handles, by context and kernel.
  mutable Memo<std::pair<std::uint64_t, std::string_view>, void* const> functions;
};

/// The two kernels of a source. It has the second only if it has sums.
inline constexpr std::string_view kItemsKernel = "lanewise_items", kSumsKernel = "lanewise_sums";

struct LaunchTask {
  static constexpr std::string_view kName = "generated kernel";
  Device device;
  const Source* source;
  std::string_view kernel;
  Index blocks;
  std::span<const Index> parameters;
};

}  // namespace lanewise::gpu
