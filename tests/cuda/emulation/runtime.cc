// The CUDA runtime: memory, streams, events, graph capture and the limits of a launch.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <memory>

#include <utility>

#include "emulation/internal.h"

struct CUgraph_st {
  std::vector<std::function<void()>> work;
  std::vector<void*> freed;  // a graph keeps its temporaries' addresses from launch to launch
};
struct CUgraphExec_st {
  CUgraph_st graph;
};
struct CUstream_st {
  static inline unsigned long long count = 0;

  unsigned long long id = ++count;
  int device = 0;
  const void* context = nullptr;  // a default stream serves all of its device's
  std::vector<std::function<void()>> work;
  std::unique_ptr<CUgraph_st> capture;
};
struct CUevent_st {
  int pending = 0;
};

namespace lanewise::emulation {
namespace {

constexpr std::size_t kCapacity = std::size_t{80} << 30U;
constexpr std::size_t kMapped = std::size_t{4} << 20U;  // from here on, pages come when touched

struct Allocation {
  std::size_t bytes;
  int device;
};

struct Runtime {
  std::recursive_mutex mutex;
  Controls controls;
  Log log;
  std::list<CUstream_st> streams;  // each device's default stream, then the others
  std::map<const void*, Allocation, std::greater<>> allocations;
  std::map<std::pair<const void*, int>, int> shared_allowed;  // by kernel and device
  std::set<const char*> unlaunched;

  Runtime() {
    for (int device = 0; device < kDevices; ++device) streams.emplace_back().device = device;
  }
};

Runtime& runtime() {
  static auto* const instance = new Runtime;
  return *instance;
}

thread_local cudaError_t last_error = cudaSuccess;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

CUstream_st& resolve(cudaStream_t stream) {
  if (stream == nullptr) return *std::next(runtime().streams.begin(), current_device());
  for (CUstream_st& live : runtime().streams) {
    if (&live == stream) return live;
  }
  fault("a stream was used after it was destroyed");
}

bool any_capture() {
  return std::ranges::any_of(runtime().streams,
                             [](const CUstream_st& stream) { return stream.capture != nullptr; });
}

void drain(CUstream_st& stream) {
  for (const auto& work : std::exchange(stream.work, {})) work();
}

cudaError_t acquire(void** memory, std::size_t bytes) {
  if (bytes > kCapacity - log().bytes_in_use) return refuse(cudaErrorMemoryAllocation);
  if (bytes >= kMapped) {
    *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(*memory != MAP_FAILED, "the host is out of address space");
  } else {
    require(posix_memalign(memory, 256, bytes) == 0, "the host is out of memory");
    std::memset(*memory, 0xFF, bytes);
  }
  runtime().allocations[*memory] = {bytes, current_device()};
  log().bytes_in_use += bytes;
  log().peak_bytes = std::max(log().peak_bytes, log().bytes_in_use);
  return cudaSuccess;
}

void release(void* memory) {
  const auto node = runtime().allocations.extract(memory);
  require(!node.empty(), "memory was freed twice");
  if (node.mapped().bytes >= kMapped) {
    munmap(memory, node.mapped().bytes);
  } else {
    std::free(memory);
  }
}

}  // namespace

Controls& controls() { return runtime().controls; }
Log& log() { return runtime().log; }

void reset() {
  for (CUstream_st& stream : runtime().streams) drain(stream);
  controls() = {};
  log() = {
      .calls = {}, .barriers = {}, .contexts = log().contexts, .bytes_in_use = log().bytes_in_use};
}

ApiCall::ApiCall(const char* name) : lock_(runtime().mutex) { ++log().calls[name]; }

bool ApiCall::fails() const {
  std::optional<int>& left = controls().calls_until_failure;
  if (!left || (*left)-- > 0) return false;
  left.reset();
  return true;
}

cudaError_t refuse(cudaError_t error) { return last_error = error; }

bool capture_forbids_allocation() {
  return any_capture() && capture_mode != cudaStreamCaptureModeRelaxed;
}

bool is_device_memory(const void* first, std::size_t bytes) {
  const auto found = runtime().allocations.lower_bound(first);
  return found != runtime().allocations.end() && found->second.device == current_device() &&
         static_cast<const char*>(first) + bytes <=
             static_cast<const char*>(found->first) + found->second.bytes;
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (stream == nullptr && any_capture()) return refuse(cudaErrorStreamCaptureImplicit);
  CUstream_st& queue = resolve(stream);
  if (stream != nullptr && queue.context != current_context()) {
    return refuse(cudaErrorInvalidResourceHandle);
  }
  (queue.capture ? queue.capture->work : queue.work).push_back(std::move(work));
  return cudaSuccess;
}

cudaError_t allow_shared_bytes(const void* kernel, cudaFuncAttribute attribute, int bytes) {
  const ApiCall call("cudaFuncSetAttribute");
  if (call.fails() || attribute != cudaFuncAttributeMaxDynamicSharedMemorySize ||
      bytes > controls().shared_limit) {
    return refuse(cudaErrorInvalidValue);
  }
  runtime().shared_allowed[{kernel, current_device()}] = bytes;
  return cudaSuccess;
}

const char* declare_kernel(const std::type_info& argument) {
  return *runtime().unlaunched.insert(argument.name()).first;
}

const std::set<const char*>& unlaunched_kernels() { return runtime().unlaunched; }

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, const char* name,
                   std::function<void()> thread) {
  constexpr unsigned kLaunchBound = 256;  // which every kernel is compiled with
  const ApiCall call("launch");
  if (call.fails()) return refuse(cudaErrorLaunchFailure);
  runtime().unlaunched.erase(name);
  const dim3 grid = config.gridDim;
  const dim3 block = config.blockDim;
  if (grid.x - 1 >= 0x7FFFFFFFU || grid.y - 1 >= 65535 || grid.z - 1 >= 65535 ||
      block.x - 1 >= kLaunchBound) {
    return refuse(cudaErrorInvalidConfiguration);
  }
  require(block.x % gpu::kWarp == 0 && block.y == 1 && block.z == 1,
          "a block is not a row of whole warps");
  const int allowed =
      runtime().shared_allowed.try_emplace({kernel, current_device()}, 48 * 1024).first->second;
  if (std::cmp_greater(config.dynamicSmemBytes, std::min(allowed, controls().shared_limit))) {
    return refuse(cudaErrorInvalidValue);
  }
  return enqueue(config.stream, [config, thread = std::move(thread)] { run_grid(config, thread); });
}

}  // namespace lanewise::emulation

using namespace lanewise::emulation;  // NOLINT(google-build-using-namespace): the C API is global

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "emulated error";
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  const ApiCall call("cudaDeviceGetAttribute");
  if (call.fails()) return refuse(cudaErrorInvalidValue);
  switch (attribute) {
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: *value = controls().shared_limit; break;
    case cudaDevAttrComputeCapabilityMajor: *value = 9; break;
    case cudaDevAttrComputeCapabilityMinor: *value = 0; break;
    default: return refuse(cudaErrorInvalidValue);
  }
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  const ApiCall call("cudaMalloc");
  if (capture_forbids_allocation()) return refuse(cudaErrorStreamCaptureUnsupported);
  return call.fails() ? refuse(cudaErrorMemoryAllocation) : acquire(memory, bytes);
}

cudaError_t cudaFree(void* memory) {
  const ApiCall call("cudaFree");
  require(!capture_forbids_allocation(), "cudaFree was called while a graph is being captured");
  for (CUstream_st& stream : runtime().streams) {
    if (stream.device == current_device()) drain(stream);
  }
  log().bytes_in_use -= runtime().allocations.at(memory).bytes;
  release(memory);
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void** memory, std::size_t bytes, cudaStream_t stream) {
  const ApiCall call("cudaMallocAsync");
  if (call.fails()) return refuse(cudaErrorMemoryAllocation);
  if (const cudaError_t status = enqueue(stream, [] {}); status != cudaSuccess) return status;
  return acquire(memory, bytes);
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  const ApiCall call("cudaFreeAsync");
  require(is_device_memory(memory, 0), "memory was freed that is not the current device's");
  log().bytes_in_use -= runtime().allocations.at(memory).bytes;
  if (const auto& capture = resolve(stream).capture) {
    capture->freed.push_back(memory);
    return cudaSuccess;
  }
  return enqueue(stream, [memory] { release(memory); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const ApiCall call("cudaMemcpyAsync");
  if (call.fails() || !is_device_memory(kind == cudaMemcpyHostToDevice ? to : from, bytes)) {
    return refuse(cudaErrorInvalidValue);
  }
  return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  const ApiCall call("cudaMemsetAsync");
  if (call.fails() || !is_device_memory(to, bytes)) return refuse(cudaErrorInvalidValue);
  return enqueue(stream, [=] { std::memset(to, value, bytes); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  const ApiCall call("cudaEventCreateWithFlags");
  if (call.fails()) return refuse(cudaErrorMemoryAllocation);
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const ApiCall call("cudaEventRecord");
  ++event->pending;
  return enqueue(stream, [event] { --event->pending; });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const ApiCall call("cudaEventQuery");
  require(!capture_forbids_allocation(), "an event was queried while a graph is being captured");
  return event->pending == 0 ? cudaSuccess : refuse(cudaErrorNotReady);
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  const ApiCall call("cudaStreamGetId");
  *id = resolve(stream).id;
  return call.fails() ? refuse(cudaErrorInvalidValue) : cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  const ApiCall call("cudaStreamCreate");
  *stream = &runtime().streams.emplace_back();
  (*stream)->device = current_device();
  (*stream)->context = current_context();
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const ApiCall call("cudaStreamDestroy");
  drain(resolve(stream));
  runtime().streams.remove_if([&](const CUstream_st& live) { return &live == stream; });
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const ApiCall call("cudaStreamSynchronize");
  if (resolve(stream).capture) return refuse(cudaErrorStreamCaptureUnsupported);
  drain(resolve(stream));
  return call.fails() ? refuse(cudaErrorIllegalAddress) : cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  const ApiCall call("cudaStreamIsCapturing");
  if (call.fails()) return refuse(cudaErrorInvalidValue);
  if (stream == nullptr && any_capture()) return refuse(cudaErrorStreamCaptureImplicit);
  *status = resolve(stream).capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  const ApiCall call("cudaStreamBeginCapture");
  resolve(stream).capture = std::make_unique<CUgraph_st>();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const ApiCall call("cudaStreamEndCapture");
  *graph = resolve(stream).capture.release();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{std::move(*graph)};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const ApiCall call("cudaGraphLaunch");
  return enqueue(stream, [executable] {
    for (const auto& work : executable->graph.work) work();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  const ApiCall call("cudaGraphDestroy");
  for (void* memory : graph->freed) release(memory);
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  const ApiCall call("cudaGraphExecDestroy");
  for (void* memory : executable->graph.freed) release(memory);
  delete executable;
  return cudaSuccess;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
