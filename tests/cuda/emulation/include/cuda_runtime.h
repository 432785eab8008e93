// Stands in for the toolkit's header, so that the host compiler takes the kernels as they are.
// The types and the runtime's declarations are still the toolkit's own.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <typeinfo>

#include "built_in.h"

namespace lanewise::emulation {

cudaError_t allow_shared_bytes(const void* kernel, cudaFuncAttribute attribute, int bytes);
cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, const char* name,
                   std::function<void()> thread);

/// Adds a kernel to `unlaunched_kernels`, and returns its name.
const char* declare_kernel(const std::type_info& argument);
template <class Argument>
inline const char* const kKernelName = declare_kernel(typeid(Argument));

}  // namespace lanewise::emulation

template <class Argument>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Argument), cudaFuncAttribute attribute, int value) {
  return lanewise::emulation::allow_shared_bytes(reinterpret_cast<const void*>(kernel), attribute,
                                                 value);
}

template <class Argument>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Argument),
                               const Argument& argument) {
  static_assert(std::is_trivially_copyable_v<Argument> && sizeof(Argument) <= 4096);
  return lanewise::emulation::launch(*config, reinterpret_cast<const void*>(kernel),
                                     lanewise::emulation::kKernelName<Argument>,
                                     [kernel, argument] { kernel(argument); });
}
