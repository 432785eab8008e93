// What a back end does where it overrides nothing.
#include "lanewise/backend.h"

#include <cstring>

#include "core/batch.h"
#include "core/memory.h"
#include "core/message.h"
#include "lanewise/error.h"

namespace lanewise {
namespace {

void require(const Backend& backend, const AnyTask& task, const Context& context) {
  run_or_throw("lanewise", backend, task, context);
}

}  // namespace

void run_or_throw(const char* function, const Backend& backend, const AnyTask& task,
                  const Context& context) {
  if (backend.run_any(task, context)) return;
  throw BackendError(
      message(function, ": back end \"", backend.name(), "\" has no ", task.name(), " kernel"));
}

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

void Backend::run(const CopyTask& t, const Context& c) const { require(*this, t, c); }
void Backend::run(const MatmulTask& t, const Context& c) const { require(*this, t, c); }
void Backend::run(const LuTask& t, const Context& c) const { require(*this, t, c); }
void Backend::run(const PermuteTask& t, const Context& c) const { require(*this, t, c); }
void Backend::run(const CholeskyTask& t, const Context& c) const { require(*this, t, c); }
void Backend::run(const SolveTask& t, const Context& c) const { require(*this, t, c); }
void Backend::run(const DetTask& t, const Context& c) const { require(*this, t, c); }
void Backend::run(const RcondTask& t, const Context& c) const { require(*this, t, c); }
void Backend::run(const CombineTask& t, const Context& c) const { require(*this, t, c); }
void Backend::run(const CofactorTask& t, const Context& c) const { require(*this, t, c); }

bool Backend::try_run(const SolveVjpTask& t, const Context& c) const { return run_any(t, c); }
bool Backend::try_run(const InvVjpTask& t, const Context& c) const { return run_any(t, c); }
bool Backend::try_run(const LuVjpTask& t, const Context& c) const { return run_any(t, c); }
bool Backend::try_run(const CholeskyVjpTask& t, const Context& c) const { return run_any(t, c); }

bool Backend::run_any(const AnyTask&, const Context&) const { return false; }

}  // namespace lanewise
