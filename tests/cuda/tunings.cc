#include "tunings.h"

#include <cstdlib>

#include "backends/cuda/queue.h"
#include "lanewise/cuda.h"

namespace lanewise::test {
namespace {

const Backend& register_lowered(const char* name, bool with_cusolver) {
  standard_backend();
  gpu::Tuning tuning{.name = name,
                     .thread_tier = 2,
                     .warp_tier = 4,
                     .row_tier = 5,
                     .block_tier = 6,
                     .generated_bytes = 0,
                     .panel = 3,
                     .lane_bytes = 16,
                     .shared_workspace = 2048,
                     .own_product = 8,
                     .thin_product = 0,
                     .slab_bytes = 32 * 1024,
                     .max_blocks = 5};
  if (with_cusolver) {
    tuning.vendor_lu = tuning.vendor_cholesky = tuning.vendor_qr = tuning.vendor_svd = 1;
    tuning.vendor_order = 2;
  }
  return register_backend(gpu::make_backend(tuning));
}

}  // namespace

const Backend& standard_backend() {
  static const Backend& backend = register_backend(
      is_emulated() ? gpu::make_backend({.generated_bytes = 0}) : make_cuda_backend());
  return backend;
}

const Backend& generating_backend() {
  standard_backend();
  static const Backend& backend = register_backend(gpu::make_backend({.name = "generating"}));
  return backend;
}

const Backend& blocked_backend() {
  static const Backend& backend = register_lowered("blocked", false);
  return backend;
}

const Backend& vendor_backend() {
  static const Backend& backend = register_lowered("vendor", true);
  return backend;
}

Platform with_chosen_tuning(Platform platform) {
  const char* variable = std::getenv("LANEWISE_TUNING");
  const std::string_view name = variable != nullptr ? variable : "standard";
  platform.backends = {&standard_backend()};
  platform.upload = upload;
  if (name == "standard") return platform;
  if (name == "generating") {
    platform.backends = {&generating_backend()};
    platform.sizes = {1, 2, 3, 4};
    platform.tier_sizes = {3};
    platform.large_sizes = {};
    platform.longest_hard = 4;
    platform.widths = {1, 2};
    platform.inner_lengths = {};
    platform.long_batch = 301;
    return platform;
  }
  platform.backends = {name == "blocked" ? &blocked_backend() : &vendor_backend()};
  platform.dtypes = {DType::float64, DType::complex64, DType::bfloat16};
  if (name == "vendor") platform.dtypes = {DType::float32, DType::complex128};
  platform.sizes = {7, 8, 13, 19};
  platform.tier_sizes = {7, 18};
  platform.large_sizes = {};
  platform.longest_hard = 21;
  platform.widths = {1, 2, 11};
  platform.inner_lengths = {70};
  platform.long_batch = 301;
  return platform;
}

void upload(const void* from, void* to, std::size_t bytes) {
  gpu::check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, nullptr), "cudaMemcpyAsync");
  gpu::check(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize");
}

}  // namespace lanewise::test
