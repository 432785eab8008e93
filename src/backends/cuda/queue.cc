#include "backends/cuda/queue.h"

#include <algorithm>
#include <limits>

#include "core/message.h"
#include "lanewise/error.h"

namespace lanewise::gpu {
namespace {

#ifdef LANEWISE_HIP
// AMD's devices have one context each, which the runtime keeps to itself.
void* current_context() { return nullptr; }

void bind(const Binding& binding) { succeeded(cudaSetDevice(binding.device)); }
#else
void* current_context() {
  static const auto get = driver_function<void**>("cuCtxGetCurrent");
  void* context = nullptr;
  get(&context);
  return context;
}

/// Making a device current creates its context, and every thread starts on device 0. So a process
/// that uses only another would lose hundreds of megabytes by going back there.
void bind(const Binding& binding) {
  static const auto set = driver_function<void*>("cuCtxSetCurrent");
  static const auto get_state = driver_function<int, unsigned*, int*>("cuDevicePrimaryCtxGetState");
  if (binding.context != nullptr) return void(set(binding.context));
  unsigned flags = 0;
  int is_active = 1;
  get_state(binding.device, &flags, &is_active);
  if (is_active != 0) succeeded(cudaSetDevice(binding.device));
}
#endif

Binding current_binding() {
  Binding binding;
  succeeded(cudaGetDevice(&binding.device));
  binding.context = current_context();
  return binding;
}

void go_to(const Binding& binding) {
  if (binding != current_binding()) bind(binding);
}

/// Memory of the current context, which `release` frees in that context.
template <class Release>
std::shared_ptr<void> owned(void* memory, Release release) {
  return {memory, [release, owner = current_binding()](void* held) {
            const Binding previous = current_binding();
            go_to(owner);
            release(held);
            go_to(previous);
          }};
}

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream, &status), "cudaStreamIsCapturing");
  return status != cudaStreamCaptureStatusNone;
}

}  // namespace

bool succeeded(cudaError_t status) {
  if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
  return status == cudaSuccess;
}

void fail(const char* call, const std::string& detail, bool out_of_memory) {
  std::string name = call;
  if (name.starts_with("cuda")) name.replace(0, 4, kRuntime);
  const std::string text = message("lanewise: ", name, " failed", detail);
  if (out_of_memory) throw OutOfMemory(text);
  throw BackendError(text);
}

void check(cudaError_t status, const char* call) {
  if (succeeded(status)) return;
  fail(call, message(": ", cudaGetErrorString(status)), status == cudaErrorMemoryAllocation);
}

OnDevice::OnDevice(Device device) : previous_(current_binding()) {
  // This binds the primary context: a new thread needs that, but it would replace a caller's own.
  if (previous_.device != device.index || previous_.context == nullptr) {
    check(cudaSetDevice(device.index), "cudaSetDevice");
  }
}

OnDevice::~OnDevice() { go_to(previous_); }

#ifndef LANEWISE_HIP
void* driver_entry_point(const char* name) {
  void* found = nullptr;
#if CUDART_VERSION >= 12050
  succeeded(cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault));
#else
  succeeded(cudaGetDriverEntryPoint(name, &found, cudaEnableDefault));
#endif
  return found;
}

std::uint64_t current_context_id() {
  static const auto get_id = driver_function<void*, unsigned long long*>("cuCtxGetId");
  unsigned long long id = 0;
  get_id(current_context(), &id);
  return id;
}
#endif

void with_relaxed_capture(FunctionRef<void()> body) {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  if (!succeeded(cudaThreadExchangeStreamCaptureMode(&mode))) return body();
  const auto restore = [](auto* saved) { succeeded(cudaThreadExchangeStreamCaptureMode(saved)); };
  const std::unique_ptr<cudaStreamCaptureMode, decltype(restore)> restorer(&mode);
  body();
}

std::shared_ptr<void> allocate_on_stream(std::size_t bytes, Device device, const Context& context) {
  const OnDevice current(device);
  auto* const stream = static_cast<cudaStream_t>(context.stream);
  void* memory = nullptr;
  check(cudaMallocAsync(&memory, bytes, stream), "cudaMallocAsync");
  return owned(memory, [stream](void* held) { succeeded(cudaFreeAsync(held, stream)); });
}

std::shared_ptr<void> allocate_lasting(std::size_t bytes, Device device, const Context& context) {
  const OnDevice current(device);
  auto* const stream = static_cast<cudaStream_t>(context.stream);
  // The default stream is never destroyed, and a graph must own what it allocates.
  if (stream == nullptr || is_capturing(stream)) return allocate_on_stream(bytes, device, context);
  // Nothing can tell whether a stream still exists, so only a wait for the device is safe.
  void* memory = nullptr;
  with_relaxed_capture([&] { check(cudaMalloc(&memory, bytes), "cudaMalloc"); });
  return owned(memory,
               [](void* held) { with_relaxed_capture([&] { succeeded(cudaFree(held)); }); });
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

bool Queue::is_capturing() const { return gpu::is_capturing(stream()); }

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
