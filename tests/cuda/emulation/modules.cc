// The driver's calls for kernels that are compiled at run time. See nvrtc.cc.
#include <dlfcn.h>

#include <deque>
#include <filesystem>

#include "emulation/internal.h"

namespace lanewise::emulation {
namespace {

/// A module or one of its kernels. It has no library if it was compiled ahead.
struct Loaded {
  void* library;
  const void* context;
  Entry entry = {};
};

const Loaded* kept(const Loaded& loaded) {
  static auto* const all = new std::deque<Loaded>;
  return &all->emplace_back(loaded);
}

int load_module(const Loaded** module, const char* path) {
  const ApiCall call("cuModuleLoadData");
  Loaded loaded{nullptr, current_context()};
  if (const auto found = compiled_ahead().find(path); found != compiled_ahead().end()) {
    loaded.entry = found->second;
  } else {
    loaded.library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (loaded.library == nullptr) fault(dlerror());
    std::filesystem::remove_all(std::filesystem::path(path).parent_path());
  }
  if (capture_forbids_allocation()) return cudaErrorStreamCaptureUnsupported;
  *module = kept(loaded);
  return 0;
}

int get_function(const Loaded** function, const Loaded* module, const char* name) {
  const ApiCall call("cuModuleGetFunction");
  Loaded loaded = *module;
  if (void* const library = loaded.library) {
    void* const kernel = dlsym(library, name);
    if (kernel == nullptr) return cudaErrorSymbolNotFound;
    const auto start = reinterpret_cast<void (*)(void*, const void*)>(dlsym(library, "start"));
    loaded.entry = {*static_cast<const int*>(dlsym(library, "parameter_bytes")),
                    [=](const void* parameters) { start(kernel, parameters); }};
  }
  *function = kept(loaded);
  return 0;
}

int set_attribute(const Loaded* function, int attribute, int value) {
  return allow_shared_bytes(function, static_cast<cudaFuncAttribute>(attribute), value);
}

int launch_kernel(const Loaded* function, unsigned x, unsigned y, unsigned z, unsigned threads,
                  unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                  cudaStream_t stream, void** parameters, void** /*extra*/) {
  constexpr int kMostBytes = 4096;
  const Entry& entry = function->entry;
  if (function->context != current_context()) return cudaErrorInvalidResourceHandle;
  if (entry.parameter_bytes > kMostBytes) return cudaErrorInvalidValue;
  const auto* const first = static_cast<const std::byte*>(parameters[0]);
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(x, y, z);
  config.blockDim = dim3(threads, threads_y, threads_z);
  config.dynamicSmemBytes = shared_bytes;
  config.stream = stream;
  return launch(config, function, entry.name,
                [&entry, bytes = std::vector(first, first + entry.parameter_bytes)] {
                  entry.run(bytes.data());
                });
}

}  // namespace

std::map<std::string, Entry>& compiled_ahead() {
  static auto* const all = new std::map<std::string, Entry>;
  return *all;
}

void* module_entry_point(std::string_view name) {
  if (name == "cuModuleLoadData") return reinterpret_cast<void*>(load_module);
  if (name == "cuModuleGetFunction") return reinterpret_cast<void*>(get_function);
  if (name == "cuFuncSetAttribute") return reinterpret_cast<void*>(set_attribute);
  if (name == "cuLaunchKernel") return reinterpret_cast<void*>(launch_kernel);
  fault("the driver has no such double");
}

}  // namespace lanewise::emulation

extern "C" void lanewise_emulated_compilation(const char* text) {
  if (lanewise::emulation::controls().keeps_texts)
    lanewise::emulation::log().texts.emplace_back(text);
}
