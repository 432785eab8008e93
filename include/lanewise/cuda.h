// The CUDA back end. Link `lanewise::cuda`, and register it once:
//
//   lanewise::register_backend(lanewise::make_cuda_backend());
//
// Every operation then takes views whose device is `{DeviceKind::cuda, index}`, and queues its work
// on `Context::stream`, a `cudaStream_t` of that device. An `Array` may outlive that stream,
// unless it was made while the stream was capturing a graph.
#pragma once

#include <memory>

#include "lanewise/backend.h"

namespace lanewise {

/// Touches no device: a missing GPU or driver is a `BackendError` from the first call that needs
/// it.
std::unique_ptr<Backend> make_cuda_backend();

}  // namespace lanewise
