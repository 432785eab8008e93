#include "kernel/explain.h"

#include "backends/cuda/codegen/compiler.h"
#include "core/message.h"
#include "ir/primitives.h"
#include "kernel/partition.h"
#include "lanewise/error.h"

namespace lanewise {
namespace {

std::string resources_of(const Kernel& kernel, const std::string& architecture) {
  const auto source = kernel.dense_source();
  const Index workspace = source->workspace_words * size_of(kernel.real);
  try {
    const gpu::Binary binary =
        gpu::Compiler::of(DeviceKind::cuda).compile(source->text, architecture);
    const auto [registers, local, spilled] = gpu::resources_in(binary.log);
    return message(
        "For ", architecture, " a thread has ", registers, " registers and ", local,
        " bytes of local memory, and spills ", spilled, " bytes",
        workspace > 0 ? message(". Its arrays take ", workspace, " bytes of a workspace") : "");
  } catch (const BackendError& error) {
    return message("Its registers are unknown: ", error.what());
  }
}

/// Consecutive calls are listed together.
std::string parts_of(const Graph& graph) {
  std::string text;
  bool follows_call = false;
  for (const Step& step : graph.steps) {
    const Operation& operation = *step.operation;
    if (operation.view != nullptr || step.inputs.empty()) continue;
    const bool is_call = step.regions.empty();
    text += text.empty() ? "" : is_call && follows_call ? ", " : "; ";
    text += is_call ? operation.name
            : &operation == &kernel_call
                ? message("a kernel of ", step.regions[0]->steps.size(), " steps")
                : message("a loop on the host (", parts_of(*step.regions[0]), ")");
    follows_call = is_call;
  }
  return text;
}

}  // namespace

std::string path_on_gpu(const Graph& graph, const std::string& architecture) {
  const std::string reason = against_one_kernel(graph);
  if (reason.empty())
    return "as one generated kernel, with a thread for each item. " +
           resources_of(*as_one_kernel(graph), architecture);
  return message("as generated kernels and calls, on slabs of the batch, since ", reason,
                 ". They are: ", parts_of(*partitioned(graph)));
}

}  // namespace lanewise
