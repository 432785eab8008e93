// The headers of the back end, as text for the run-time compilers. src/CMakeLists.txt lists them.
#pragma once

#include <span>
#include <string>

namespace lanewise::gpu {

/// What every text starts with, for warps of this width.
std::string common_text(int warp);
/// What a kernel that is generated from a graph adds, after its own constants. The steps are
/// those of steps.cuh.
std::string graph_text(bool with_steps);

/// The whole of an exact kernel. See device/exact.cuh.
std::string exact_text(int warp, const std::string& type, int threads,
                       std::span<const std::byte> plan);

}  // namespace lanewise::gpu
