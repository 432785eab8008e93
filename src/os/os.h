// All that the library asks of the operating system. The build takes posix.cc or windows.cc.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/function_ref.h"

namespace lanewise::os {

/// Null if there is no room. `alignment` is a power of two, and no less than a pointer's size.
void* allocate(std::size_t alignment, std::size_t bytes) noexcept;
void release(void* memory) noexcept;
/// Only advice, for a range of whole huge pages.
void advise_huge_pages(void* memory, std::size_t bytes) noexcept;

/// A copy that can be run and not written, until its last owner unmaps it. Null if the system
/// denies executable memory, or has no room.
std::shared_ptr<const std::byte> executable_copy(std::span<const std::byte> code);

/// The CPUs that this thread may run on, in order. None if the system does not say.
std::vector<int> cpus_of_thread();
void bind_thread(const std::vector<int>& cpus);
/// Threads that `start` creates leave signals to the program's own. It must not throw.
void with_signals_blocked(FunctionRef<void()> start);

/// Sleeps until `word` has changed from `seen`, and `wake_one` has said so. It may return sooner.
void wait(std::atomic<std::uint32_t>& word, std::uint32_t seen);
void wake_one(std::atomic<std::uint32_t>& word);

std::int64_t process_id();
/// Any of the three may be null.
void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

/// A shared library. It stays loaded for good, since its functions outlive this handle.
class Library {
 public:
  /// If that fails, it has no functions.
  static Library load(const std::string& path);
  /// The same, but only if something else has loaded it.
  static Library loaded(const std::string& path);
  /// Only Linux lists them.
  static std::vector<std::string> loaded_paths();
  /// Why this thread's last `load` or `find` failed.
  static std::string last_error();

  /// Except on Windows, this also looks in the libraries that it needs.
  template <class Function>
  bool find(const char* name, Function*& function) const {
    function = handle_ == nullptr ? nullptr : reinterpret_cast<Function*>(address_of(name));
    return function != nullptr;
  }

 private:
  explicit Library(void* handle) : handle_(handle) {}
  [[nodiscard]] void* address_of(const char* name) const;

  void* handle_;
};

}  // namespace lanewise::os
