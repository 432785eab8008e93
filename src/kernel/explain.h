// How a specialised graph would run on a GPU, in words. It needs no GPU.
#pragma once

#include <string>

#include "ir/graph.h"

namespace lanewise {

std::string path_on_gpu(const Graph& graph);

}  // namespace lanewise
