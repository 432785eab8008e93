// The back end for AMD GPUs, which has not run on one. Link `lanewise::hip`, and register it once:
//
//   lanewise::register_backend(lanewise::make_hip_backend());
//
// It is as lanewise/cuda.h describes, with `DeviceKind::rocm` and `hipStream_t`.
#pragma once

#include <memory>

#include "lanewise/backend.h"

namespace lanewise {

/// Touches no device: a missing GPU or driver is a `BackendError` from the first call that needs
/// it.
__attribute__((visibility("default"))) std::unique_ptr<Backend> make_hip_backend();

}  // namespace lanewise
