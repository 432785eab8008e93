// Moves a box of an operand to and from shared memory. The whole block does it in memory's own
// order, so accesses coalesce however the matrices are then shared out. Strides, conjugation and
// the half types all end here.
#pragma once

#include "backends/cuda/device/matrix.cuh"

namespace lanewise::gpu {

/// The same rectangle of `count` consecutive matrices. At most 2^16 entries, and 2^15 a side.
struct Box {
  Index first, row, col;
  int count, rows, cols;
  int group;  ///< the most that `count` can be

  /// This block's.
  __device__ static Box of(const Tiling& tiling) {
    Index group = blockIdx.x;
    Index row = 0;
    Index col = 0;
    if (tiling.rows > tiling.tile_rows || tiling.cols > tiling.tile_cols) {
      const auto row_tiles = static_cast<unsigned>(tiling.row_tiles());
      const auto col_tiles = static_cast<unsigned>(tiling.col_tiles());
      group = blockIdx.x / col_tiles / row_tiles;
      row = Index{blockIdx.x / col_tiles % row_tiles} * tiling.tile_rows;
      col = Index{blockIdx.x % col_tiles} * tiling.tile_cols;
    }
    const auto clipped = [](Index left, int most) {
      return left < most ? static_cast<int>(left) : most;
    };
    const Index first = group * tiling.group;
    return {first,
            row,
            col,
            clipped(tiling.count - first, tiling.group),
            clipped(tiling.rows - row, tiling.tile_rows),
            clipped(tiling.cols - col, tiling.tile_cols),
            tiling.group};
  }

  /// Another rectangle of the same matrices.
  [[nodiscard]] __device__ Box with(Index top, Index left, int height, int width) const {
    return {first, top, left, count, height, width, group};
  }

  /// The value of j - i on the matrices' diagonal, or one too far out for the box to reach.
  [[nodiscard]] __device__ int diagonal() const {
    return static_cast<int>(std::min<Index>(std::max<Index>(row - col, -rows), cols));
  }
};

/// Division by one multiplication, exact while dividend times divisor is below 2^31.
class SmallDivisor {
 public:
  __device__ explicit SmallDivisor(int divisor)
      : divisor_(divisor), multiplier_((1U << 31U) / divisor_ + 1) {}

  [[nodiscard]] __device__ int divide(int value) const {
    if (kIsExact) return static_cast<int>(value / divisor_);  // a constant is better still
    return static_cast<int>(__umulhi(2 * static_cast<unsigned>(value), multiplier_));
  }

 private:
  unsigned divisor_, multiplier_;
};

struct Place {
  int slot, i, j;
};

template <class T>
__device__ T& entry(const Tiles& tiles, Place place) {
  return shared_at<T>(
      tiles.offset)[place.slot * tiles.stride + place.i * tiles.row_stride + place.j];
}

/// Whether an operand's neighbouring entries are those of a column.
__device__ inline bool goes_down(const Operand& operand, int rows, int cols) {
  const auto size = [](Index stride) { return stride < 0 ? -stride : stride; };
  return cols == 1 || (rows > 1 && size(operand.row_stride) < size(operand.col_stride));
}

/// Numbers the entries of a box: along rows or, if `down`, along columns.
class Walk {
 public:
  __device__ Walk(int rows, int cols, bool down = false)
      : down_(down),
        length_(down ? rows : cols),
        lines_(down ? cols : rows),
        by_length_(length_),
        by_lines_(lines_) {}

  /// In the order in which the operand holds them.
  __device__ Walk(const Operand& operand, int rows, int cols)
      : Walk(rows, cols, goes_down(operand, rows, cols)) {}

  [[nodiscard]] __device__ Place at(int number) const {
    const int line = by_length_.divide(number);
    const int slot = by_lines_.divide(line);
    const int along = number - line * length_;
    const int across = line - slot * lines_;
    return {slot, down_ ? along : across, down_ ? across : along};
  }

  /// Whether each entry's offset is its number.
  [[nodiscard]] __device__ bool is_packed(const Operand& operand, int count) const {
    return (length_ == 1 || (down_ ? operand.row_stride : operand.col_stride) == 1) &&
           (lines_ == 1 || (down_ ? operand.col_stride : operand.row_stride) == length_) &&
           (count == 1 || operand.batch_strides[0] == Index{length_} * lines_);
  }

 private:
  bool down_;
  int length_, lines_;
  SmallDivisor by_length_, by_lines_;
};

__device__ inline Index step_to(const Operand& operand, Place place) {
  return place.slot * operand.batch_strides[0] + place.i * operand.row_stride +
         place.j * operand.col_stride;
}

/// The entries that a load replaces with constants, and does not read.
struct Mask {
  CopyTask::Part part = CopyTask::Part::all;
  CopyTask::Diagonal diagonal = CopyTask::Diagonal::keep;
};

/// Two bytes are too few to copy asynchronously, so each thread issues several loads at a time.
__device__ inline void load_packed_halves(const Operand& from, Index origin, const Walk& walk,
                                          int total, const Tiles& to) {
  constexpr int kInFlight = 4;
  const auto* halves = static_cast<const std::uint16_t*>(from.data) + origin;
#pragma unroll 1
  for (int first = thread_index(); first < total; first += kInFlight * block_size()) {
    std::array<std::uint16_t, kInFlight> bits;
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      bits[k] = halves[std::min(first + k * block_size(), total - 1)];
    }
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      const int number = first + k * block_size();
      if (number < total) entry<float>(to, walk.at(number)) = widen(bits[k], from.dtype);
    }
  }
}

template <class T>
__device__ __forceinline__ void load_entries(const Operand& from, const Tiles& to, Index origin,
                                             int count, int group, int rows, int cols, int diagonal,
                                             CopyTask::Part part, CopyTask::Diagonal on_diagonal) {
  const Mask mask{part, on_diagonal};
  using Part = CopyTask::Part;
  using Diagonal = CopyTask::Diagonal;
  const Walk walk(from, rows, cols);
  const int total = count * rows * cols;
  const auto* elements = static_cast<const T*>(from.data);

  if (mask.part == Part::all && mask.diagonal == Diagonal::keep && from.data != nullptr &&
      walk.is_packed(from, count)) {
    if (from.native) {
      return share_in_block(total, group * rows * cols, [&](int number) {
        start_copy(&entry<T>(to, walk.at(number)), elements + origin + number);
      });
    }
    if constexpr (std::same_as<T, float>) return load_packed_halves(from, origin, walk, total, to);
  }

#pragma unroll 1
  for (int number = thread_index(); number < total; number += block_size()) {
    const Place place = walk.at(number);
    const int height = place.j - place.i - diagonal;
    T& target = entry<T>(to, place);
    if (height == 0 && mask.diagonal != Diagonal::keep) {
      target = from_parts<T>(mask.diagonal == Diagonal::one ? 1 : 0);
    } else if (from.data == nullptr ||
               (height != 0 && mask.part == (height > 0 ? Part::lower : Part::upper))) {
      target = T{};
    } else if (from.native) {
      start_copy(&target, elements + origin + step_to(from, place));
    } else {
      target = read<T>(from, origin + step_to(from, place));
    }
  }
}

/// Out of line, since it is long and a kernel loads several operands. It takes the box and the mask
/// in pieces, which travel in registers.
template <class T, class... Pieces>
__device__ __attribute__((noinline)) void load_apart(const Operand& from, const Tiles& to,
                                                     Pieces... pieces) {
  load_entries<T>(from, to, pieces...);
}

/// Starts loading a box; `finish_copies` ends it. An absent operand is zeros.
template <class T>
__device__ __forceinline__ void load(const Operand& from, const Box& box, const Tiles& to,
                                     Mask mask = {}) {
  const auto in_pieces = [&](auto... pieces) {
    if constexpr (kIsExact) {
      load_entries<T>(from, to, pieces...);
    } else {
      load_apart<T>(from, to, pieces...);
    }
  };
  in_pieces(offset_of(from, box.first, box.row, box.col), box.count, box.group, box.rows, box.cols,
            box.diagonal(), mask.part, mask.diagonal);
}

/// Writes `value_at(place)` to every entry of a box.
template <class T, class ValueAt>
__device__ __forceinline__ void store_each(const Operand& to, const Box& box, ValueAt value_at) {
  const Walk walk(to, box.rows, box.cols);
  const Index origin = offset_of(to, box.first, box.row, box.col);
  const int total = box.count * box.rows * box.cols;
  if (to.native && walk.is_packed(to, box.count)) {
    T* const elements = static_cast<T*>(to.data) + origin;
    return share_in_block(total, box.group * box.rows * box.cols,
                          [&](int number) { elements[number] = value_at(walk.at(number)); });
  }
#pragma unroll 1
  for (int number = thread_index(); number < total; number += block_size()) {
    const Place place = walk.at(number);
    write<T>(to, origin + step_to(to, place), value_at(place));
  }
}

template <class T>
__device__ __forceinline__ void store(const Tiles& from, const Operand& to, const Box& box) {
  store_each<T>(to, box, [&](Place place) { return entry<T>(from, place); });
}

}  // namespace lanewise::gpu
