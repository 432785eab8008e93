// Moves a box in packets where the operand lies as its tiles do, and else entry by entry.
#pragma once

#include "backends/cuda/device/staging.cuh"

namespace lanewise::gpu {

template <class T>
__device__ T* origin_of(const Operand& operand, const Box& box) {
  return static_cast<T*>(operand.data) + offset_of(operand, box.first, box.row, box.col);
}

/// Whether the box is native, starts a packet, and has contiguous rows.
template <class T>
__device__ bool starts_packet(const Operand& operand, const Box& box) {
  const Index start = box.first * operand.batch_strides[0] + box.row * operand.row_stride + box.col;
  return operand.native && operand.aligned && (box.cols == 1 || operand.col_stride == 1) &&
         (start & (Packet<T>::kCount - 1)) == 0;
}

// For each kind of tile that `SharedLayout` adds, `pair_up` calls `move(shared, global)` on packets
// or entries that cover the box, or returns false.

/// For threads that go down columns as well as along rows.
struct OddTiles {
  template <class T, class Move>
  __device__ static bool pair_up(const Operand& /*operand*/, const Box& /*box*/,
                                 const Tiles& /*tiles*/, Move /*move*/) {
    return false;
  }
};

struct DenseTiles {
  template <class T, class Move>
  __device__ __forceinline__ static bool pair_up(const Operand& operand, const Box& box,
                                                 const Tiles& tiles, Move move) {
    const int each = box.rows * box.cols;
    if (!starts_packet<T>(operand, box) || tiles.cols != box.cols ||
        (box.rows > 1 && operand.row_stride != box.cols) ||
        (box.count > 1 && operand.batch_strides[0] != each)) {
      return false;
    }
    T* const shared = shared_at<T>(tiles.offset);
    T* const global = origin_of<T>(operand, box);
    const int total = box.count * each;
    const int packets = total / Packet<T>::kCount;
    share_in_block(packets, box.group * each / Packet<T>::kCount, [&](int number) {
      const int padding = tiles.period == 0 ? 0 : number / tiles.period;
      move(&Packet<T>::at(shared) + number + padding, &Packet<T>::at(global) + number);
    });
    // Only tiles without padding can end in part of a packet.
    const int rest = packets * Packet<T>::kCount + thread_index();
    if (each % Packet<T>::kCount != 0 && rest < total) move(shared + rest, global + rest);
    return true;
  }
};

struct PacketRowTiles {
  template <class T, class Move>
  __device__ __forceinline__ static bool pair_up(const Operand& operand, const Box& box,
                                                 const Tiles& tiles, Move move) {
    constexpr int kCount = Packet<T>::kCount;
    if (!starts_packet<T>(operand, box) ||
        (box.cols | operand.row_stride | operand.batch_strides[0]) % kCount != 0) {
      return false;
    }
    T* const global = origin_of<T>(operand, box);
    const Walk walk(box.rows, box.cols / kCount);
    const int each = box.rows * (box.cols / kCount);
    const bool is_packed =
        operand.row_stride == box.cols && operand.batch_strides[0] == each * kCount;
    share_in_block(box.count * each, box.group * each, [&](int number) {
      Place place = walk.at(number);
      place.j *= kCount;
      const Index step = is_packed ? number * kCount : step_to(operand, place);
      move(&Packet<T>::at(&entry<T>(tiles, place)), &Packet<T>::at(global + step));
    });
    return true;
  }
};

template <class T, class Kind>
__device__ __forceinline__ void load_tiles(const Operand& from, const Box& box, const Tiles& to) {
  const auto move = [](auto* shared, auto* global) { start_copy(shared, global); };
  if (!Kind::template pair_up<T>(from, box, to, move)) load<T>(from, box, to);
}

template <class T, class Kind>
__device__ __forceinline__ void store_tiles(const Tiles& from, const Operand& to, const Box& box) {
  const auto move = [](auto* shared, auto* global) { *global = *shared; };
  if (!Kind::template pair_up<T>(to, box, from, move)) store<T>(from, to, box);
}

}  // namespace lanewise::gpu
