// Back ends: the kernels for one kind of device, and the registry that finds them.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "lanewise/context.h"
#include "lanewise/tasks.h"

namespace lanewise {

/// A reference to a task of any type.
class AnyTask {
 public:
  template <class Task, class = decltype(Task::kName)>
  AnyTask(const Task& task) : name_(Task::kName), task_(&task) {}  // NOLINT(*-explicit-*)

  [[nodiscard]] std::string_view name() const { return name_; }

  /// Null if it is another task.
  template <class Task>
  [[nodiscard]] const Task* as() const {
    return name_ == Task::kName ? static_cast<const Task*>(task_) : nullptr;
  }

 private:
  std::string_view name_;
  const void* task_;
};

/// The kernels and the memory of one kind of device.
/// Kernels are called from many threads at once. They queue their work on `context.stream` and
/// need not wait for it, and they throw only for lack of memory, a device fault or an interrupt.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual DeviceKind device_kind() const { return DeviceKind::cpu; }

  /// Memory under the terms of `Context::allocate`. The default is host memory.
  [[nodiscard]] virtual std::shared_ptr<void> allocate(std::size_t bytes, Device device,
                                                       const Context& context) const;
  /// The same for memory that is released before the call returns, and so while `context.stream`
  /// still exists. The default is `allocate`.
  [[nodiscard]] virtual std::shared_ptr<void> allocate_temporary(std::size_t bytes, Device device,
                                                                 const Context& context) const;
  /// Waits for the queued work, then copies bytes to the host. The default is `memcpy`.
  virtual void download(const void* from, void* to, std::size_t bytes, Device device,
                        const Context& context) const;

  /// Runs a task, or returns false to decline it with nothing written. A declined task makes the
  /// call throw `BackendError`, unless it is optional: then other tasks take its place.
  [[nodiscard]] virtual bool run_any(const AnyTask& task, const Context& context) const = 0;
};

/// Adds a back end for the rest of the process's life. The first of its device kind is the default.
const Backend& register_backend(std::unique_ptr<Backend> backend);

/// All that can run here. The CPU's come fastest first: those of "avx512", "avx2" and "neon" that
/// the machine has, then "portable", then the plain loops of "reference".
std::vector<const Backend*> backends();

/// Throws `ValueError`, listing the names, if there is no such back end.
const Backend& find_backend(std::string_view name);

/// The CPU's default is its fastest, or the one that LANEWISE_BACKEND names.
const Backend& default_backend(DeviceKind kind = DeviceKind::cpu);
void set_default_backend(const Backend& backend);

}  // namespace lanewise
