// Compiles, loads and launches kernels at run time.
#pragma once

#include <span>

#include "backends/cuda/launch.h"

namespace lanewise::gpu {

/// Of the current context, in which alone its modules are valid.
std::uint64_t context_id(const Queue& queue);

/// A kernel of the source that `text` gives, for which `key` must stand. Its module stays loaded as
/// long as the context, since a captured graph may yet launch from it.
void* load_kernel(const Queue& queue, const std::string& key, FunctionRef<std::string()> text,
                  std::string_view name);

void start_loaded(const Queue& queue, void* kernel, dim3 blocks, int threads, int shared_bytes,
                  std::span<const std::byte> parameters);

/// The arithmetic type, as a kernel's source spells it.
const char* scalar_name(DType dtype);

void start_exact(const Launch& launch, const std::string& type, std::span<const std::byte> plan,
                 std::span<const std::byte> arguments);

/// Launches the kernel of that type, as compiled for the plan in its arguments. See
/// device/exact.cuh.
template <class Arguments>
void start_exact(const Launch& launch, const std::string& type, const Arguments& arguments) {
  using Plan = typename Arguments::Plan;
  static_assert(std::has_unique_object_representations_v<Plan>, "its bytes are a key");
  start_exact(launch, type,
              std::as_bytes(std::span<const Plan, 1>(static_cast<const Plan*>(&arguments), 1)),
              std::as_bytes(std::span(&arguments, 1)));
}

}  // namespace lanewise::gpu
