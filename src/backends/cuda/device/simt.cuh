// All that the kernels know of the hardware: the warp's width, barriers, shuffles, shared memory.
#pragma once

#include <array>
#include <cstring>

#include "backends/cuda/device/intrinsics.cuh"
#include "backends/cuda/geometry.h"

namespace lanewise::gpu {

extern __shared__ __align__(16) unsigned char dynamic_shared[];  // NOLINT(*-c-arrays)

template <class T>
__device__ T* shared_at(int byte_offset) {
  return reinterpret_cast<T*>(dynamic_shared + byte_offset);
}

__device__ inline int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ inline int block_size() { return static_cast<int>(blockDim.x); }

__device__ __forceinline__ void sync_block() { __syncthreads(); }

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

/// The value that one lane holds, counting within this lane's group of `kLanes`.
template <int kLanes, class Value>
__device__ Value from_lane(const Value& value, int lane) {
  return move_words(value, [lane](unsigned word) { return shuffle(word, lane, kLanes); });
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

template <int kLanes>
__device__ std::uint32_t largest_across(std::uint32_t value) {
#ifdef LANEWISE_REDUCES_IN_ONE_STEP
  if constexpr (kLanes == kWarp) return __reduce_max_sync(kAllLanes, value);
#endif
  return across_lanes(kLanes, value, [](unsigned a, unsigned b) { return a > b ? a : b; });
}

template <int kLanes>
__device__ std::uint64_t largest_across(std::uint64_t value) {
  const auto own_high = static_cast<std::uint32_t>(value >> 32U);
  const std::uint32_t high = largest_across<kLanes>(own_high);
  const std::uint32_t low = own_high == high ? static_cast<std::uint32_t>(value) : 0;
  return std::uint64_t{high} << 32U | largest_across<kLanes>(low);
}

}  // namespace lanewise::gpu
