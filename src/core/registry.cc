#include "core/registry.h"

#include <array>
#include <atomic>
#include <cstdlib>

#include "core/message.h"
#include "lanewise/error.h"

namespace lanewise {
namespace {

/// Append-only and free of locks: every call reads it, and a fork may come at any time.
class Registry {
 public:
  static Registry& instance() {
    static auto* const registry = new Registry;  // leaked, for calls that run during exit
    return *registry;
  }

  const Backend& add(std::unique_ptr<Backend> backend) {
    if (!backend) throw ValueError("register_backend: the back end is null");
    auto& chosen = default_for(backend->device_kind());
    for (auto& slot : slots_) {
      const Backend* held = nullptr;
      if (slot.compare_exchange_strong(held, backend.get())) {
        chosen.compare_exchange_strong(held, backend.get());
        return *backend.release();
      }
      if (held->name() == backend->name()) {
        throw ValueError(message("register_backend: the name \"", held->name(), "\" is taken"));
      }
    }
    throw ValueError("register_backend: there are too many back ends");
  }

  [[nodiscard]] std::vector<const Backend*> all() const {
    std::vector<const Backend*> present;
    for (const auto& slot : slots_) {
      if (const Backend* backend = slot.load()) present.push_back(backend);
    }
    return present;
  }

  [[nodiscard]] const Backend& find(std::string_view name, const char* asker = "lanewise") const {
    std::string names;
    for (const Backend* backend : all()) {
      if (backend->name() == name) return *backend;
      names += message(names.empty() ? "" : ", ", backend->name());
    }
    throw ValueError(message(asker, ": no back end \"", name, "\" here; there are ", names));
  }

  std::atomic<const Backend*>& default_for(DeviceKind kind) {
    const auto code = static_cast<std::size_t>(kind);
    if (code >= defaults_.size()) throw ValueError(message("lanewise: unknown ", Device{kind}));
    return defaults_[code];
  }

 private:
  Registry() {
    for (auto& backend : built_in_backends()) add(std::move(backend));
    const char* name = std::getenv("LANEWISE_BACKEND");
    if (name == nullptr || *name == '\0') return;
    default_for(DeviceKind::cpu) = &find(name, "the environment variable LANEWISE_BACKEND");
  }

  std::array<std::atomic<const Backend*>, 64> slots_{};
  std::array<std::atomic<const Backend*>, 64> defaults_{};
};

}  // namespace

const Backend& register_backend(std::unique_ptr<Backend> backend) {
  return Registry::instance().add(std::move(backend));
}

std::vector<const Backend*> backends() { return Registry::instance().all(); }

const Backend& find_backend(std::string_view name) { return Registry::instance().find(name); }

const Backend& default_backend(DeviceKind kind) {
  const Backend* backend = Registry::instance().default_for(kind);
  if (backend == nullptr) {
    throw BackendError(message("lanewise: no back end is registered for ", Device{kind}));
  }
  return *backend;
}

void set_default_backend(const Backend& backend) {
  Registry::instance().default_for(backend.device_kind()) = &backend;
}

const Backend& backend_for(Device device, const Context& context) {
  if (context.backend == nullptr) return default_backend(device.kind);
  if (context.backend->device_kind() != device.kind) {
    throw ValueError(
        message("lanewise: back end \"", context.backend->name(), "\" does not run on ", device));
  }
  return *context.backend;
}

}  // namespace lanewise
