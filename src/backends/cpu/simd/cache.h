// Fetching memory ahead of its use.
#pragma once

#include "backends/cpu/strided.h"

namespace lanewise::cpu::LANEWISE_TARGET {

inline constexpr Index kCacheLine = 64;

/// As __builtin_prefetch numbers them.
enum class Cache : std::uint8_t { l2 = 2, l1 = 3 };

/// An integer, not a pointer: the last group looks past the end, which is harmless.
template <Cache kInto = Cache::l2>
[[gnu::always_inline]] inline void prefetch(Index address) {
  // NOLINTNEXTLINE(*-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, static_cast<int>(kInto));
}

/// The bytes of each matrix if they lie end to end, and otherwise 0.
template <class T>
[[gnu::always_inline]] inline Index dense_bytes(const Strided<T>& run) {
  return run.is_dense() || run.transposed().is_dense() ? run.batch_stride * Index{sizeof(T)} : 0;
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
