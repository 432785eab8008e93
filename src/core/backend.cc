// What a back end does where it overrides nothing.
#include "lanewise/backend.h"

#include <cstring>

#include "core/memory.h"

namespace lanewise {

std::shared_ptr<void> Backend::allocate(std::size_t bytes, Device, const Context&) const {
  return allocate_aligned(bytes);
}

std::shared_ptr<void> Backend::allocate_temporary(std::size_t bytes, Device device,
                                                  const Context& context) const {
  return allocate(bytes, device, context);
}

void Backend::download(const void* from, void* to, std::size_t bytes, Device,
                       const Context&) const {
  std::memcpy(to, from, bytes);
}

}  // namespace lanewise
