#include <malloc.h>
#include <windows.h>

#include <cstring>
#include <filesystem>
#include <system_error>

#include "os/os.h"

namespace lanewise::os {
namespace {

std::filesystem::path from_utf8(const std::string& path) {
  return std::filesystem::path(std::u8string(path.begin(), path.end())).make_preferred();
}

}  // namespace

void* allocate(std::size_t alignment, std::size_t bytes) noexcept {
  return _aligned_malloc(bytes, alignment);
}

void release(void* memory) noexcept { _aligned_free(memory); }

// Large pages need a privilege that few programs have.
void advise_huge_pages(void* /*memory*/, std::size_t /*bytes*/) noexcept {}

std::shared_ptr<const std::byte> executable_copy(std::span<const std::byte> code) {
  void* const pages = VirtualAlloc(nullptr, code.size(), MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (pages == nullptr) return nullptr;
  const std::shared_ptr<std::byte> copy(
      static_cast<std::byte*>(pages), [](std::byte* start) { VirtualFree(start, 0, MEM_RELEASE); });
  std::memcpy(pages, code.data(), code.size());
  DWORD before = 0;
  if (VirtualProtect(pages, code.size(), PAGE_EXECUTE_READ, &before) == 0) return nullptr;
  FlushInstructionCache(GetCurrentProcess(), pages, code.size());
  return copy;
}

// A new thread starts with its process's CPUs, not its creator's, so those are what counts.
std::vector<int> cpus_of_thread() {
  DWORD_PTR mask = 0;
  DWORD_PTR system = 0;
  // One mask describes one group of up to 64.
  if (GetActiveProcessorGroupCount() > 1) return {};
  GetProcessAffinityMask(GetCurrentProcess(), &mask, &system);
  std::vector<int> cpus;
  for (int cpu = 0; mask != 0; ++cpu, mask >>= 1U) {
    if ((mask & 1U) != 0) cpus.push_back(cpu);
  }
  return cpus;
}

void bind_thread(const std::vector<int>& /*cpus*/) {}

// Ctrl-C arrives on a thread of its own.
void with_signals_blocked(FunctionRef<void()> start) { start(); }

// Not std::atomic's own: MinGW's of GCC 12 misses a wake that comes as the thread falls asleep.
void wait(std::atomic<std::uint32_t>& word, std::uint32_t seen) {
  WaitOnAddress(&word, &seen, sizeof seen, INFINITE);
}

void wake_one(std::atomic<std::uint32_t>& word) { WakeByAddressSingle(&word); }

std::int64_t process_id() { return GetCurrentProcessId(); }

void at_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

Library Library::load(const std::string& path) {
  return Library(LoadLibraryW(from_utf8(path).c_str()));
}

std::string Library::last_error() {
  return std::system_category().message(static_cast<int>(GetLastError()));
}

Library Library::loaded(const std::string& path) {
  HMODULE handle = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN, from_utf8(path).c_str(), &handle);
  return Library(handle);
}

std::vector<std::string> Library::loaded_paths() { return {}; }

void* Library::address_of(const char* name) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
}

}  // namespace lanewise::os
