// The symbol by which the Python package loads the back end, on first use.
#include "backends/cuda/tuning.h"

extern "C" __attribute__((visibility("default"))) lanewise::Backend* lanewise_make_backend() {
  return lanewise::gpu::make_backend({}).release();
}
