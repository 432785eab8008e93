#include "backends/cuda/modules.h"

#include "backends/cuda/codegen/compiler.h"
#include "backends/cuda/codegen/library.h"
#include "backends/cuda/codegen/tasks.h"
#include "core/message.h"

namespace lanewise::gpu {
namespace {

#ifdef LANEWISE_HIP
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

/// HIP allows every kernel all of the shared memory.
void allow_shared_memory(const Queue& /*queue*/, void* /*function*/) {}
#else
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

void allow_shared_memory(const Queue& queue, void* function) {
  constexpr int kMaxDynamicSharedSizeBytes = 8;  // of CUfunction_attribute
  static const auto set = driver_function<void*, int, int>("cuFuncSetAttribute");
  check_driver(set(function, kMaxDynamicSharedSizeBytes, queue.shared_limit()),
               "cuFuncSetAttribute");
}
#endif

}  // namespace

#ifdef LANEWISE_HIP
std::uint64_t context_id(const Queue& queue) { return queue.device().index; }

void start_loaded(const Queue& queue, void* kernel, dim3 blocks, int threads, int shared_bytes,
                  std::span<const std::byte> parameters) {
  std::size_t bytes = parameters.size();
  void* const first = const_cast<std::byte*>(parameters.data());  // a launch only reads them
  std::array<void*, 5> extra{HIP_LAUNCH_PARAM_BUFFER_POINTER, first, HIP_LAUNCH_PARAM_BUFFER_SIZE,
                             &bytes, HIP_LAUNCH_PARAM_END};
  check(hipModuleLaunchKernel(static_cast<hipFunction_t>(kernel), blocks.x, blocks.y, blocks.z,
                              threads, 1, 1, shared_bytes, queue.stream(), nullptr, extra.data()),
        "a kernel launch");
}
#else
std::uint64_t context_id(const Queue& /*queue*/) { return current_context_id(); }

void start_loaded(const Queue& queue, void* kernel, dim3 blocks, int threads, int shared_bytes,
                  std::span<const std::byte> parameters) {
  static const auto launch =
      driver_function<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                      cudaStream_t, const void**, void**>("cuLaunchKernel");
  const void* first = parameters.data();
  check_driver(launch(kernel, blocks.x, blocks.y, blocks.z, threads, 1, 1, shared_bytes,
                      queue.stream(), &first, nullptr),
               "a kernel launch");
}
#endif

void* load_kernel(const Queue& queue, const std::string& key, FunctionRef<std::string()> text,
                  std::string_view name) {
  static auto* const modules = new Memo<std::pair<std::uint64_t, std::string>, void* const>;
  void* function = nullptr;
  with_relaxed_capture([&] {
    const auto module = modules->get({context_id(queue), key}, [&] {
      const Binary binary =
          Compiler::of(kDeviceKind).compile_unspilled(text(), architecture_of(queue));
      return std::make_shared<void*>(load_module(binary.code));
    });
    function = function_in(*module, std::string(name).c_str());
    allow_shared_memory(queue, function);
  });
  return function;
}

const char* scalar_name(DType dtype) {
  switch (dtype) {
    case DType::float64: return "double";
    case DType::complex64: return "Complex<float>";
    case DType::complex128: return "Complex<double>";
    default: return "float";
  }
}

void start_exact(const Launch& launch, const std::string& type, std::span<const std::byte> plan,
                 std::span<const std::byte> arguments) {
  static auto* const kernels = new Memo<std::pair<std::uint64_t, std::string>, void* const>;
  const std::string key =
      type + std::string(reinterpret_cast<const char*>(plan.data()), plan.size());
  const auto kernel = kernels->get({context_id(launch.queue), key}, [&] {
    const auto text = [&] { return exact_text(kWarp, type, launch.threads, plan); };
    return std::make_shared<void*>(load_kernel(launch.queue, key, text, kItemsKernel));
  });
  start_loaded(launch.queue, *kernel, launch.blocks, launch.threads, launch.shared_bytes,
               arguments);
}

}  // namespace lanewise::gpu
