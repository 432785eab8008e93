// Linux, macOS and their like.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __linux__
#include <link.h>
#include <sched.h>
#endif

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "os/os.h"

namespace lanewise::os {

void* allocate(std::size_t alignment, std::size_t bytes) noexcept {
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
}

void release(void* memory) noexcept { std::free(memory); }

std::shared_ptr<const std::byte> executable_copy(std::span<const std::byte> code) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS;
#ifdef __APPLE__
  flags |=
      MAP_JIT;  // so that the hardened runtime refuses now, and does not kill the process later
#endif
  const std::size_t bytes = code.size();
  void* const pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  const std::shared_ptr<std::byte> copy(static_cast<std::byte*>(pages),
                                        [bytes](std::byte* start) { munmap(start, bytes); });
  std::memcpy(pages, code.data(), bytes);
  if (mprotect(pages, bytes, PROT_READ | PROT_EXEC) != 0) return nullptr;
  __builtin___clear_cache(static_cast<char*>(pages), static_cast<char*>(pages) + bytes);
  return copy;
}

void with_signals_blocked(FunctionRef<void()> start) {
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  start();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void wait(std::atomic<std::uint32_t>& word, std::uint32_t seen) { word.wait(seen); }

void wake_one(std::atomic<std::uint32_t>& word) { word.notify_one(); }

std::int64_t process_id() { return getpid(); }

void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

Library Library::load(const std::string& path) {
  return Library(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
}

std::string Library::last_error() {
  const char* const reason = dlerror();
  return reason == nullptr ? "" : reason;
}

Library Library::loaded(const std::string& path) {
  return Library(dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD));
}

void* Library::address_of(const char* name) const { return dlsym(handle_, name); }

#ifdef __linux__

void advise_huge_pages(void* memory, std::size_t bytes) noexcept {
  madvise(memory, bytes, MADV_HUGEPAGE);
}

std::vector<int> cpus_of_thread() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) != 0) return {};
  std::vector<int> cpus;
  for (int cpu = 0, count = CPU_COUNT(&set); std::ssize(cpus) < count; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

void bind_thread(const std::vector<int>& cpus) {
  cpu_set_t set{};
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  sched_setaffinity(0, sizeof set, &set);
}

std::vector<std::string> Library::loaded_paths() {
  std::vector<std::string> paths;
  const auto add = [](dl_phdr_info* library, std::size_t /*size*/, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(add, &paths);
  return paths;
}

#else

void advise_huge_pages(void* /*memory*/, std::size_t /*bytes*/) noexcept {}
std::vector<int> cpus_of_thread() { return {}; }
void bind_thread(const std::vector<int>& /*cpus*/) {}
std::vector<std::string> Library::loaded_paths() { return {}; }

#endif

}  // namespace lanewise::os
