#include "core/memory.h"

#include <algorithm>

#include "core/message.h"
#include "lanewise/error.h"
#include "os/os.h"

#ifdef __SANITIZE_ADDRESS__
#define LANEWISE_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define LANEWISE_ADDRESS_SANITIZER
#endif
#endif

namespace lanewise {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHugePage = std::size_t{2} << 20U;

#ifdef LANEWISE_ADDRESS_SANITIZER
constexpr std::size_t kArenaSize = 0;  // so that each piece of scratch has its own red zones
#else
constexpr std::size_t kArenaSize = 2 * kHugePage;
#endif

struct Arena {
  AlignedMemory memory;
  std::size_t used = 0;
};

Arena& thread_arena() {
  thread_local Arena arena;
  return arena;
}

}  // namespace

void FreeAligned::operator()(void* memory) const noexcept { os::release(memory); }

void prefer_huge_pages(void* memory, std::size_t bytes) {
  if (bytes < 2 * kHugePage) return;
  std::align(kHugePage, kHugePage, memory, bytes);
  os::advise_huge_pages(memory, bytes / kHugePage * kHugePage);
}

AlignedMemory allocate_aligned(std::size_t bytes) {
  const bool huge = bytes >= 2 * kHugePage;
  void* const memory = os::allocate(huge ? kHugePage : kCacheLine, std::max<std::size_t>(bytes, 1));
  if (memory == nullptr) throw OutOfMemory(message("lanewise: cannot allocate ", bytes, " bytes"));
  prefer_huge_pages(memory, bytes);
  return AlignedMemory(memory);
}

ScratchBytes::ScratchBytes(Index count, std::size_t element_size) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, element_size, &bytes)) {
    throw OutOfMemory(message("lanewise: cannot allocate scratch for ", count, " elements"));
  }
  Arena& arena = thread_arena();
  if (bytes >= kArenaSize - arena.used) {
    heap_ = allocate_aligned(bytes);
    data_ = heap_.get();
    return;
  }
  if (!arena.memory) arena.memory = allocate_aligned(kArenaSize);
  data_ = static_cast<std::byte*>(arena.memory.get()) + arena.used;
  carved_ = (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
  arena.used += carved_;
}

ScratchBytes::~ScratchBytes() { thread_arena().used -= carved_; }

}  // namespace lanewise
