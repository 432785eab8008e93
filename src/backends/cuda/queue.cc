#include "backends/cuda/queue.h"

#include <algorithm>
#include <limits>

#include "core/message.h"
#include "lanewise/error.h"

namespace lanewise::gpu {
namespace {

/// For destructors, which cannot throw. A fault of the device is sticky, so the next call sees it.
void discard(cudaError_t status) {
  if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
}

#ifdef LANEWISE_HIP
bool has_context(int /*device*/) { return true; }
#else
/// Only the driver can tell. If it does not, the answer is yes.
bool has_context(int device) {
  static void* const get_state = [] {
    constexpr const char* kName = "cuDevicePrimaryCtxGetState";
    void* found = nullptr;
#if CUDART_VERSION >= 12050
    discard(cudaGetDriverEntryPointByVersion(kName, &found, 12000, cudaEnableDefault));
#else
    discard(cudaGetDriverEntryPoint(kName, &found, cudaEnableDefault));
#endif
    return found;
  }();
  unsigned flags = 0;
  int active = 1;
  if (get_state != nullptr) {
    reinterpret_cast<int (*)(int, unsigned*, int*)>(get_state)(device, &flags, &active);
  }
  return active != 0;
}
#endif

/// Making a device current creates its context, and every thread starts on device 0. So a process
/// that uses only another would lose hundreds of megabytes there.
void go_back(int previous, int current) {
  if (previous != current && has_context(previous)) discard(cudaSetDevice(previous));
}

}  // namespace

void fail(const char* call, const std::string& detail, bool out_of_memory) {
  std::string name = call;
  if (name.starts_with("cuda")) name.replace(0, 4, kRuntime);
  const std::string text = message("lanewise: ", name, " failed", detail);
  if (out_of_memory) throw OutOfMemory(text);
  throw BackendError(text);
}

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  discard(status);  // or the caller's own next check would find it
  fail(call, message(": ", cudaGetErrorString(status)), status == cudaErrorMemoryAllocation);
}

OnDevice::OnDevice(Device device) : wanted_(device.index) {
  check(cudaGetDevice(&previous_), "cudaGetDevice");
  // Even if it is current: on a new thread, this is what binds the context that cuBLAS needs.
  check(cudaSetDevice(wanted_), "cudaSetDevice");
}

OnDevice::~OnDevice() { go_back(previous_, wanted_); }

void with_relaxed_capture(FunctionRef<void()> body) {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  check(cudaThreadExchangeStreamCaptureMode(&mode), "cudaThreadExchangeStreamCaptureMode");
  const auto restore = [](auto* saved) { discard(cudaThreadExchangeStreamCaptureMode(saved)); };
  const std::unique_ptr<cudaStreamCaptureMode, decltype(restore)> restorer(&mode);
  body();
}

std::shared_ptr<void> allocate_on_stream(std::size_t bytes, Device device, const Context& context) {
  const OnDevice current(device);
  auto* const stream = static_cast<cudaStream_t>(context.stream);
  void* memory = nullptr;
  check(cudaMallocAsync(&memory, bytes, stream), "cudaMallocAsync");
  return {memory, [device, stream](void* held) {
            int previous = device.index;  // a null stream is the current device's
            discard(cudaGetDevice(&previous));
            if (previous != device.index) discard(cudaSetDevice(device.index));
            discard(cudaFreeAsync(held, stream));
            go_back(previous, device.index);
          }};
}

Queue::Queue(Device device, const Context& context, const Tuning& tuning)
    : current_(device),
      device_(device),
      context_(context),
      tuning_(tuning),
      shared_limit_(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)) {}

int Queue::attribute(cudaDeviceAttr which) const {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, device_.index), "cudaDeviceGetAttribute");
  return value;
}

void Queue::download(const void* from, void* to, std::size_t bytes) const {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream()), "cudaMemcpyAsync");
  check(cudaStreamSynchronize(stream()), "cudaStreamSynchronize");
}

bool Queue::is_capturing() const {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream(), &status), "cudaStreamIsCapturing");
  return status != cudaStreamCaptureStatusNone;
}

Temporary Queue::temporary(DType dtype, const Shape& shape) const {
  const auto bytes = static_cast<std::size_t>(
      std::max<Index>(1, element_count(shape.followed_by({size_of(dtype)}))));
  std::shared_ptr<void> memory = context_.allocate ? context_.allocate(bytes, device_)
                                                   : allocate_on_stream(bytes, device_, context_);
  const View view(memory.get(), dtype, shape, contiguous_strides(shape), device_);
  return {view, std::move(memory)};
}

Index Queue::slab_limit(Index bytes_each) const {
  if (bytes_each == 0) return std::numeric_limits<Index>::max();
  return std::max<Index>(1, tuning_.slab_bytes / bytes_each);
}

void Queue::poll_interrupt() const {
  if (context_.interrupted && context_.interrupted()) throw Interrupted();
}

}  // namespace lanewise::gpu
