#include "backends/cuda/queue.h"

#include <algorithm>
#include <limits>

#include "core/message.h"
#include "lanewise/error.h"

namespace lanewise::gpu {
namespace {

/// For destructors, which cannot throw. A fault of the device is sticky, so the next call sees it.
void discard(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
}

}  // namespace

void fail(const char* call, const std::string& detail, bool out_of_memory) {
  const std::string text = message("lanewise: ", call, " failed", detail);
  if (out_of_memory) throw OutOfMemory(text);
  throw BackendError(text);
}

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the caller's own next check would find it
  fail(call, message(": ", cudaGetErrorString(status)), status == cudaErrorMemoryAllocation);
}

OnDevice::OnDevice(Device device) : wanted_(device.index) {
  check(cudaGetDevice(&previous_), "cudaGetDevice");
  // Even if it is current: on a new thread, this is what binds the context that cuBLAS needs.
  check(cudaSetDevice(wanted_), "cudaSetDevice");
}

OnDevice::~OnDevice() {
  if (previous_ != wanted_) discard(cudaSetDevice(previous_));
}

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
            if (previous != device.index) discard(cudaSetDevice(previous));
          }};
}

Queue::Queue(Device device, const Context& context, const Tuning& tuning)
    : current_(device), device_(device), context_(context), tuning_(tuning) {
  check(
      cudaDeviceGetAttribute(&shared_limit_, cudaDevAttrMaxSharedMemoryPerBlockOptin, device.index),
      "cudaDeviceGetAttribute");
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
