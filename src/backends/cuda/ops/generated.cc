// Runs the kernels that are generated from graphs.
#include "backends/cuda/backend.h"
#include "backends/cuda/codegen/tasks.h"
#include "backends/cuda/modules.h"

namespace lanewise::gpu {

void add_generated(CudaBackend& table) {
  const Tuning& tuning = table.tuning();
  table.KernelTable::add<LimitsTask>([&tuning](const LimitsTask& task, const Context&) {
    *task.found = {kWarp, tuning.max_blocks, tuning.slab_bytes, tuning.generated_bytes};
  });
  table.KernelTable::add<LaunchTask>([&tuning](const LaunchTask& task, const Context& context) {
    const Queue queue(task.device, context, tuning);
    const Source& source = *task.source;
    const auto kernel = source.functions.get({context_id(queue), task.kernel}, [&] {
      const auto text = [&] { return source.text; };
      return std::make_shared<void*>(load_kernel(queue, source.text, text, task.kernel));
    });
    start_loaded(queue, *kernel, dim3(static_cast<unsigned>(task.blocks)), kGeneratedBlock,
                 source.shared_bytes, std::as_bytes(task.parameters));
  });
}

}  // namespace lanewise::gpu
