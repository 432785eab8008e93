// How a specialised graph would run on a GPU, in words. It needs no GPU.
#pragma once

#include <string>

#include "ir/graph.h"

namespace lanewise {

/// `architecture` is NVIDIA's, as in sm_90.
std::string path_on_gpu(const Graph& graph, const std::string& architecture);

}  // namespace lanewise
