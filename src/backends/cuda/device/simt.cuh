// All that the kernels know of the hardware: the warp's width, barriers, shuffles, shared memory.
#pragma once

#include <array>
#include <cstring>

#include "backends/cuda/device/arguments.h"
#include "backends/cuda/device/intrinsics.cuh"

namespace lanewise::gpu {

extern __shared__
    __attribute__((aligned(16))) unsigned char dynamic_shared[];  // NOLINT(*-c-arrays)

template <class T>
__device__ T* shared_at(int byte_offset) {
  return reinterpret_cast<T*>(dynamic_shared + byte_offset);
}

__device__ inline int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ inline int block_size() { return static_cast<int>(blockDim.x); }

__device__ __forceinline__ void sync_block() { __syncthreads(); }

/// Visits each number from `first` to `end`, which must come out as constants, in straight code.
template <class Visit>
__device__ __forceinline__ void unrolled(int first, int end, Visit visit) {
#pragma unroll
  for (int i = first; i < end; ++i) visit(i);
}

/// Shares out the numbers below `count` among the block. In an exact kernel `usual` is a constant,
/// which is the count in every block but the last.
template <class Visit>
__device__ __forceinline__ void share_in_block(int count, int usual, Visit visit) {
  if (kIsExact && count == usual) {
    const int whole = usual - usual % block_size();
#pragma unroll 8
    for (int first = 0; first < whole; first += block_size()) visit(first + thread_index());
    if (whole + thread_index() < usual) visit(whole + thread_index());
    return;
  }
  [[maybe_unused]] constexpr int kUnrolled = kIsExact ? 1 : 2;
#pragma unroll kUnrolled
  for (int number = thread_index(); number < count; number += block_size()) visit(number);
}

/// Waits for the whole block's copies and stores to shared memory.
__device__ __forceinline__ void finish_copies() {
  wait_for_copies();
  sync_block();
}

/// What one thread can load or store at once.
template <class T>
struct alignas(kPacketBytes) Packet {
  static constexpr int kCount = kPacketBytes / sizeof(T);

  std::array<T, kCount> values;

  __device__ static Packet& at(T* first) { return *reinterpret_cast<Packet*>(first); }
  __device__ static const Packet& at(const T* first) {
    return *reinterpret_cast<const Packet*>(first);
  }
};

template <class To, class From>
__device__ To same_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class Value, class Move>
__device__ Value move_words(const Value& value, Move move) {  // NOLINTNEXTLINE(*-sizeof-*)
  auto words = same_bits<std::array<unsigned, sizeof(Value) / sizeof(unsigned)>>(value);
#pragma unroll
  for (unsigned& word : words) word = move(word);
  return same_bits<Value>(words);
}

/// The value that one lane holds, counting within this lane's group of `lanes`.
template <class Value>
__device__ Value from_lane(int lanes, const Value& value, int lane) {
  return move_words(value, [=](unsigned word) { return shuffle(word, lane, lanes); });
}

/// Combines the values of each group of `lanes`, and gives all its lanes the result.
template <class Value, class Combine>
__device__ __forceinline__ Value across_lanes(int lanes, Value value, Combine combine) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, move_words(value, [distance](unsigned word) {
                      return shuffle_xor(word, distance);
                    }));
  }
  return value;
}

/// Of integers.
template <class Integer>
__device__ __forceinline__ Integer largest_across(int lanes, Integer value) {
  if constexpr (sizeof(Integer) > sizeof(std::uint32_t)) {
    const auto own_high = static_cast<std::uint32_t>(value >> 32U);
    const std::uint32_t high = largest_across(lanes, own_high);
    const std::uint32_t low = own_high == high ? static_cast<std::uint32_t>(value) : 0;
    return Integer{high} << 32U | largest_across(lanes, low);
  } else {
#ifdef LANEWISE_REDUCES_IN_ONE_STEP
    if (kWarp == 32 && lanes == kWarp) return __reduce_max_sync(kAllLanes, value);
#endif
    return across_lanes(lanes, value, [](Integer a, Integer b) { return a > b ? a : b; });
  }
}

}  // namespace lanewise::gpu
