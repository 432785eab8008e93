// Back ends that live in a shared library of their own.
#include <dlfcn.h>

#include <algorithm>

#include "core/message.h"
#include "lanewise/backend.h"
#include "lanewise/error.h"
#include "module.h"

namespace lanewise::bindings {

void load_backend(const std::string& path) {
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);  // for the process's life
  void* const make = library != nullptr ? dlsym(library, "lanewise_make_backend") : nullptr;
  if (make == nullptr) throw BackendError(message("lanewise: cannot load a back end: ", dlerror()));
  std::unique_ptr<Backend> backend(reinterpret_cast<Backend* (*)()>(make)());
  const auto has_its_name = [&](const Backend* other) { return other->name() == backend->name(); };
  if (std::ranges::none_of(backends(), has_its_name)) register_backend(std::move(backend));
}

}  // namespace lanewise::bindings
