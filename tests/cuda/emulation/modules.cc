// The driver's calls for kernels that are compiled at run time. See nvrtc.cc.
#include <dlfcn.h>

#include <deque>
#include <filesystem>

#include "emulation/internal.h"

namespace lanewise::emulation {
namespace {

/// A module has no `kernel`.
struct Loaded {
  void* library;
  const void* context;
  void* kernel = nullptr;
};

const Loaded* kept(const Loaded& loaded) {
  static auto* const all = new std::deque<Loaded>;
  return &all->emplace_back(loaded);
}

int load_module(const Loaded** module, const char* path) {
  const ApiCall call("cuModuleLoadData");
  void* const library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fault(dlerror());
  std::filesystem::remove_all(std::filesystem::path(path).parent_path());
  if (capture_forbids_allocation()) return cudaErrorStreamCaptureUnsupported;
  *module = kept({library, current_context()});
  return 0;
}

int get_function(const Loaded** function, const Loaded* module, const char* name) {
  const ApiCall call("cuModuleGetFunction");
  *function = kept({module->library, module->context, dlsym(module->library, name)});
  return (*function)->kernel != nullptr ? 0 : cudaErrorSymbolNotFound;
}

int launch_kernel(const Loaded* function, unsigned x, unsigned y, unsigned z, unsigned threads,
                  unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                  cudaStream_t stream, void** parameters, void** /*extra*/) {
  constexpr int kMostBytes = 4096;
  const int bytes = *static_cast<const int*>(dlsym(function->library, "parameter_bytes"));
  if (function->context != current_context()) return cudaErrorInvalidResourceHandle;
  if (bytes > kMostBytes) return cudaErrorInvalidValue;
  const auto* const first = static_cast<const std::byte*>(parameters[0]);
  const auto start =
      reinterpret_cast<void (*)(void*, const void*)>(dlsym(function->library, "start"));
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(x, y, z);
  config.blockDim = dim3(threads, threads_y, threads_z);
  config.dynamicSmemBytes = shared_bytes;
  config.stream = stream;
  return launch(config, function, "", [start, function, words = std::vector(first, first + bytes)] {
    start(function->kernel, words.data());
  });
}

}  // namespace

void* module_entry_point(std::string_view name) {
  if (name == "cuModuleLoadData") return reinterpret_cast<void*>(load_module);
  if (name == "cuModuleGetFunction") return reinterpret_cast<void*>(get_function);
  if (name == "cuLaunchKernel") return reinterpret_cast<void*>(launch_kernel);
  fault("the driver has no such double");
}

}  // namespace lanewise::emulation

/// By a tail call, so that the emulation still sees where in the kernel a lane waits.
extern "C" void lanewise_emulated_sync_warp(unsigned mask) { __syncwarp(mask); }
