// The rule for which steps of a specialised graph go into generated kernels on a GPU.
#pragma once

#include "kernel/kernel.h"

namespace lanewise {

/// Why a graph cannot be one kernel. Empty if it can.
std::string against_one_kernel(const Graph& graph);
/// Such a graph, as that.
std::shared_ptr<const Kernel> as_one_kernel(const Graph& graph);

/// For a replay: the same graph, with as many of its steps as may be gathered into `kernel_call`s.
std::shared_ptr<const Graph> partitioned(const Graph& graph);

}  // namespace lanewise
