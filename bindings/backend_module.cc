// Back ends that live in a shared library of their own.
#include <algorithm>
#include <mutex>

#include "core/message.h"
#include "lanewise/backend.h"
#include "lanewise/error.h"
#include "module.h"
#include "os/os.h"

namespace lanewise::bindings {

void load_backend(const std::string& path) {
  Backend* (*make)() = nullptr;
  if (!os::Library::load(path).find("lanewise_make_backend", make)) {
    throw BackendError(message("lanewise: cannot load a back end: ", os::Library::last_error()));
  }
  static std::mutex turns;  // XLA's threads come here too, without the GIL
  const std::lock_guard lock(turns);
  std::unique_ptr<Backend> backend(make());
  const auto has_its_name = [&](const Backend* other) { return other->name() == backend->name(); };
  if (std::ranges::none_of(backends(), has_its_name)) register_backend(std::move(backend));
}

}  // namespace lanewise::bindings
