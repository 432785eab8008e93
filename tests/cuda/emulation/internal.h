// What the parts of the emulation share.
#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <mutex>

#include "emulation/emulation.h"

namespace lanewise::emulation {

[[noreturn]] void fault(const char* what);

inline void require(bool holds, const char* what) {
  if (!holds) fault(what);
}

/// Runs every thread of a grid to its end.
void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread);

/// Held through a call of the runtime or a library, which it logs.
class ApiCall {
 public:
  explicit ApiCall(const char* name);

  /// Whether `Controls::calls_until_failure` picks this call.
  [[nodiscard]] bool fails() const;

 private:
  std::lock_guard<std::recursive_mutex> lock_;
};

inline constexpr int kDevices = 2;

/// A kernel of a module.
struct Entry {
  int parameter_bytes = 0;
  std::function<void(const void* parameters)> run;
  const char* name = "";  ///< as in `unlaunched_kernels`
};
/// The exact kernels, by the names of their types.
std::map<std::string, Entry>& compiled_ahead();

/// The doubles of the driver's calls on modules.
void* module_entry_point(std::string_view name);

int current_device();
/// Keeps a status for `cudaGetLastError`, and returns it.
cudaError_t refuse(cudaError_t error);
/// Whether a capture is under way that forbids this thread to call `cudaMalloc`.
bool capture_forbids_allocation();
/// Whether the bytes lie within one live allocation of the current device.
bool is_device_memory(const void* first, std::size_t bytes);

/// Work waits in its stream until the host synchronises with that stream.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);

}  // namespace lanewise::emulation
