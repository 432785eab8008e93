// Devices and contexts: the runtime's calls that choose them, and those that only the driver has.
#include <deque>

#include "emulation/internal.h"

namespace lanewise::emulation {
namespace {

struct DeviceContext {
  int device;
  unsigned long long id;
};

/// Each device's primary context, then the others.
std::deque<DeviceContext>& contexts() {
  static auto* const all = new std::deque<DeviceContext>{{0, 1}, {1, 2}};
  return *all;
}

thread_local const DeviceContext* bound = nullptr;

int get_primary_state(int device, unsigned* /*flags*/, int* active) {
  const ApiCall call("cuDevicePrimaryCtxGetState");
  *active = log().contexts.contains(device) ? 1 : 0;
  return 0;
}

int get_context(const void** context) {
  *context = bound;
  return 0;
}

int set_context(const void* context) {
  bound = static_cast<const DeviceContext*>(context);
  return 0;
}

int get_context_id(const void* context, unsigned long long* id) {
  *id = static_cast<const DeviceContext*>(context)->id;
  return 0;
}

void* entry_point(std::string_view name) {
  if (name == "cuDevicePrimaryCtxGetState") return reinterpret_cast<void*>(get_primary_state);
  if (name == "cuCtxGetCurrent") return reinterpret_cast<void*>(get_context);
  if (name == "cuCtxSetCurrent") return reinterpret_cast<void*>(set_context);
  if (name == "cuCtxGetId") return reinterpret_cast<void*>(get_context_id);
  return module_entry_point(name);
}

}  // namespace

int current_device() { return bound != nullptr ? bound->device : 0; }

const void* current_context() { return bound != nullptr ? bound : &contexts().front(); }

void enter_new_context(int device) {
  const ApiCall call("cuCtxCreate");
  contexts().push_back({device, contexts().size() + 1});
  bound = &contexts().back();
}

}  // namespace lanewise::emulation

using namespace lanewise::emulation;  // NOLINT(google-build-using-namespace): the C API is global

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaGetDevice(int* device) {
  *device = current_device();
  return cudaSuccess;
}

/// It binds the primary context, whichever of the device's was current.
cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDevices) return refuse(cudaErrorInvalidDevice);
  const ApiCall call("cudaSetDevice");
  bound = &contexts()[device];
  log().contexts.insert(device);
  return cudaSuccess;
}

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*result*/) {
#else
cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long /*flags*/,
                                    cudaDriverEntryPointQueryResult* /*result*/) {
#endif
  *function = entry_point(name);
  return cudaSuccess;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
