// Compiles, loads and launches the kernels that are generated for fused functions.
#include "backends/cuda/backend.h"
#include "backends/cuda/codegen/compiler.h"
#include "backends/cuda/codegen/tasks.h"
#include "core/message.h"

namespace lanewise::gpu {
namespace {

#ifdef LANEWISE_HIP
std::uint64_t context_of(const Queue& queue) { return queue.device().index; }

std::string architecture_of(const Queue& queue) {
  hipDeviceProp_t properties{};
  check(hipGetDeviceProperties(&properties, queue.device().index), "hipGetDeviceProperties");
  return properties.gcnArchName;
}

void* load_module(const std::string& code) {
  hipModule_t module = nullptr;
  check(hipModuleLoadData(&module, code.data()), "hipModuleLoadData");
  return module;
}

void* function_in(void* module, const char* name) {
  hipFunction_t function = nullptr;
  check(hipModuleGetFunction(&function, static_cast<hipModule_t>(module), name),
        "hipModuleGetFunction");
  return function;
}

void start(const Queue& queue, void* function, const LaunchTask& task, void* parameters) {
  std::size_t bytes = task.parameters.size_bytes();
  std::array<void*, 5> extra{HIP_LAUNCH_PARAM_BUFFER_POINTER, parameters,
                             HIP_LAUNCH_PARAM_BUFFER_SIZE, &bytes, HIP_LAUNCH_PARAM_END};
  check(hipModuleLaunchKernel(static_cast<hipFunction_t>(function), task.blocks, 1, 1,
                              kGeneratedBlock, 1, 1, task.source->shared_bytes, queue.stream(),
                              nullptr, extra.data()),
        "a kernel launch");
}
#else
std::uint64_t context_of(const Queue& /*queue*/) { return current_context_id(); }

std::string architecture_of(const Queue& queue) {
  return message("sm_", queue.attribute(cudaDevAttrComputeCapabilityMajor),
                 queue.attribute(cudaDevAttrComputeCapabilityMinor));
}

/// The driver numbers its errors as the runtime does.
void check_driver(int status, const char* call) { check(static_cast<cudaError_t>(status), call); }

void* load_module(const std::string& code) {
  static const auto load = driver_function<void**, const void*>("cuModuleLoadData");
  void* module = nullptr;
  check_driver(load(&module, code.c_str()), "cuModuleLoadData");
  return module;
}

void* function_in(void* module, const char* name) {
  static const auto get = driver_function<void**, void*, const char*>("cuModuleGetFunction");
  void* function = nullptr;
  check_driver(get(&function, module, name), "cuModuleGetFunction");
  return function;
}

void start(const Queue& queue, void* function, const LaunchTask& task, void* parameters) {
  static const auto launch =
      driver_function<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                      cudaStream_t, void**, void**>("cuLaunchKernel");
  check_driver(launch(function, task.blocks, 1, 1, kGeneratedBlock, 1, 1, task.source->shared_bytes,
                      queue.stream(), &parameters, nullptr),
               "a kernel launch");
}
#endif

/// A module stays loaded as long as its context, since a captured graph may yet launch from it.
void* function_for(const Queue& queue, const LaunchTask& task) {
  static auto* const modules = new Memo<std::pair<std::uint64_t, std::string>, void* const>;
  const std::uint64_t context = context_of(queue);
  return *task.source->functions.get({context, task.kernel}, [&] {
    void* function = nullptr;
    with_relaxed_capture([&] {
      const auto module = modules->get({context, task.source->text}, [&] {
        const Binary binary =
            Compiler::of(kDeviceKind).compile(task.source->text, architecture_of(queue));
        return std::make_shared<void*>(load_module(binary.code));
      });
      function = function_in(*module, std::string(task.kernel).c_str());
    });
    return std::make_shared<void*>(function);
  });
}

}  // namespace

void add_generated(CudaBackend& table) {
  const Tuning& tuning = table.tuning();
  table.KernelTable::add<LimitsTask>([&tuning](const LimitsTask& task, const Context&) {
    *task.found = {kWarp, tuning.max_blocks, tuning.slab_bytes};
  });
  table.KernelTable::add<LaunchTask>([&tuning](const LaunchTask& task, const Context& context) {
    const Queue queue(task.device, context, tuning);
    // NOLINTNEXTLINE(*-const-cast): a launch only reads them
    start(queue, function_for(queue, task), task, const_cast<Index*>(task.parameters.data()));
  });
}

}  // namespace lanewise::gpu
