// One task's hold on a device: its stream, its limits and its temporaries.
#pragma once

#include <memory>

#include "backends/cuda/runtime.h"
#include "backends/cuda/tuning.h"
#include "core/function_ref.h"

namespace lanewise::gpu {

/// Throws `OutOfMemory` or `BackendError`, naming the call.
[[noreturn]] void fail(const char* call, const std::string& detail, bool out_of_memory);
/// The same, unless it succeeded.
void check(cudaError_t status, const char* call);

/// For calls that must not throw. It clears the error, or the caller's own next check would find
/// it. A fault of the device is sticky, so the next call still sees that.
bool succeeded(cudaError_t status);

/// Where a thread's calls go. It has no context until it has used the device.
struct Binding {
  int device = 0;
  void* context = nullptr;

  friend bool operator==(const Binding&, const Binding&) = default;
};

/// Makes a device the calling thread's current one for a scope, and after it too if the process has
/// never used the one that was current. A context that is current on that device stays so.
class OnDevice {
 public:
  explicit OnDevice(Device device);
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice();

 private:
  Binding previous_;
};

/// Null if there is no driver. CUDA only.
void* driver_entry_point(const char* name);

/// Calls the driver, without linking to it, and returns its status. Where there is none, the
/// outputs keep their values.
template <class... Arguments>
auto driver_function(const char* name) {
  return [function = reinterpret_cast<int (*)(Arguments...)>(driver_entry_point(name))](
             Arguments... arguments) {
    constexpr int kNotInitialised = 3;
    return function != nullptr ? function(arguments...) : kNotInitialised;
  };
}

/// No other context of the process ever has it. CUDA only.
std::uint64_t current_context_id();

/// Lets `body` allocate, free and query although a graph is being captured.
void with_relaxed_capture(FunctionRef<void()> body);

/// From the device's memory pool, and back to it, in the order of the context's stream.
std::shared_ptr<void> allocate_on_stream(std::size_t bytes, Device device, const Context& context);
/// Memory that may outlive the context's stream.
std::shared_ptr<void> allocate_lasting(std::size_t bytes, Device device, const Context& context);

/// Like `Array`, which would bring the registry and every CPU kernel into the loadable module.
struct Temporary : View {
  std::shared_ptr<void> memory;
};

class Blas;

class Queue {
 public:
  Queue(Device device, const Context& context, const Tuning& tuning);

  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const Tuning& tuning() const { return tuning_; }
  [[nodiscard]] cudaStream_t stream() const { return static_cast<cudaStream_t>(context_.stream); }
  /// The most shared memory that a block can ask for.
  [[nodiscard]] int shared_limit() const { return shared_limit_; }
  [[nodiscard]] int attribute(cudaDeviceAttr which) const;
  [[nodiscard]] bool is_capturing() const;
  /// Waits for the stream, and copies to the host.
  void download(const void* from, void* to, std::size_t bytes) const;

  /// Uninitialised and C-contiguous.
  [[nodiscard]] Temporary temporary(DType dtype, const Shape& shape) const;
  /// How many items of this size to hold temporaries for at once.
  [[nodiscard]] Index slab_limit(Index bytes_each) const;
  void poll_interrupt() const;

  /// Taken by the first product that needs cuBLAS, and kept for the task's others.
  std::shared_ptr<Blas>& blas() { return blas_; }

 private:
  OnDevice current_;
  Device device_;
  const Context& context_;
  const Tuning& tuning_;
  int shared_limit_ = 0;
  std::shared_ptr<Blas> blas_;
};

}  // namespace lanewise::gpu
