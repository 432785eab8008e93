// Small and thin products, read in place whatever their layout.
#pragma once

#include "backends/cuda/device/exact.cuh"
#include "backends/cuda/device/packets.cuh"
#include "backends/cuda/device/products.cuh"

namespace lanewise::gpu {

/// One thread's kPatch x kPatch entries of a product of tiles, which it reads in packets. Its rows
/// and packets are spread over the tile, so that neighbouring threads read neighbouring ones.
template <class T>
class Patch {
  static constexpr int kEach = Packet<T>::kCount;
  static constexpr int kPackets = kPatch / kEach;

 public:
  __device__ Patch(int rows, int cols, Place place) : rows_(rows), cols_(cols), place_(place) {}

  __device__ __forceinline__ void add_product(Matrix<T> a, Matrix<T> b) {
    int k = 0;
#pragma unroll 2
    for (; k + kEach <= a.cols; k += kEach) {
      std::array<Packet<T>, kPatch> left;
#pragma unroll
      for (int r = 0; r < kPatch; ++r) left[r] = Packet<T>::at(&a(std::min(row(r), rows_ - 1), k));
#pragma unroll
      for (int step = 0; step < kEach; ++step) {
        add_row(b, k + step, [&](int r) { return left[r].values[step]; });
      }
    }
#pragma unroll 1
    for (; k < a.cols; ++k) add_row(b, k, [&](int r) { return a(std::min(row(r), rows_ - 1), k); });
  }

  /// Sets each entry of c to `combine(sum, entry)`. Entries past a row's end are padding.
  template <class Combine>
  __device__ __forceinline__ void write_to(Matrix<T> c, bool reads, Combine combine) const {
#pragma unroll
    for (int r = 0; r < kPatch; ++r) {
#pragma unroll
      for (int p = 0; p < kPackets; ++p) {
        if (row(r) >= rows_ || col(p) >= cols_) continue;
        Packet<T>& target = c.packet(row(r), col(p));
        Packet<T> packet = reads ? target : Packet<T>{};
#pragma unroll
        for (int j = 0; j < kEach; ++j) {
          packet.values[j] = combine(sums_[r][p * kEach + j], packet.values[j]);
        }
        target = packet;
      }
    }
  }

 private:
  [[nodiscard]] __device__ int row(int r) const { return place_.i + r * patches_along(rows_); }
  [[nodiscard]] __device__ int col(int p) const {
    return (place_.j + p * patches_along(cols_)) * kEach;
  }

  template <class Weight>
  __device__ __forceinline__ void add_row(Matrix<T> b, int k, Weight weight) {
#pragma unroll
    for (int p = 0; p < kPackets; ++p) {
      const Packet<T> right = Packet<T>::at(&b(k, col(p) < cols_ ? col(p) : 0));
#pragma unroll
      for (int r = 0; r < kPatch; ++r) {
#pragma unroll
        for (int j = 0; j < kEach; ++j) {
          sums_[r][p * kEach + j] =
              plus_product(sums_[r][p * kEach + j], weight(r), right.values[j]);
        }
      }
    }
  }

  int rows_, cols_;
  Place place_;
  std::array<std::array<T, kPatch>, kPatch> sums_{};
};

/// What an exact kernel is compiled for.
struct ProductPlan {
  int tile_depth;
  int has_one_stretch;  ///< so that the depth is the tile's
  int is_scaled;        ///< or alpha is 1
  int has_c_tiles;      ///< or patches go straight to c, whose rows are whole packets
  Tiles a_tiles = {}, b_tiles = {}, c_tiles = {};
  Layout a_layout = {}, b_layout = {}, add_layout = {}, c_layout = {};
  Frame frame = {};
};

template <class T>
struct Product : ProductPlan {
  using Plan = ProductPlan;

  Operand a, b, add, c;
  T alpha;
  Index depth;
  Tiling tiling;

  __device__ __forceinline__ void specialise(const Plan& known) {
    static_cast<Plan&>(*this) = known;
    fix(a, a_layout), fix(b, b_layout), fix(add, add_layout), fix(c, c_layout);
    fix(tiling, frame);
    if (has_one_stretch != 0) depth = tile_depth;
  }

  __device__ __forceinline__ void operator()() const {
    const Box box = Box::of(tiling);
    const bool starts_from_add = add.data != nullptr || depth == 0;
    if (starts_from_add) load_tiles<T, PacketRowTiles>(add, box, c_tiles);
    if (depth == 0) finish_copies();
    // Each stretch of the inner axis is summed apart, which bounds the rounding error.
    for (Index first = 0; first < depth; first += tile_depth) {
      const int length = static_cast<int>(std::min<Index>(depth - first, tile_depth));
      load_tiles<T, PacketRowTiles>(a, box.with(box.row, first, box.rows, length), a_tiles);
      load_tiles<T, PacketRowTiles>(b, box.with(first, box.col, length, box.cols), b_tiles);
      finish_copies();
      accumulate(box, length, starts_from_add || first > 0);
      if (has_c_tiles == 0) return;
      sync_block();
    }
    store_tiles<T, PacketRowTiles>(c_tiles, c, box);
  }

  __device__ __forceinline__ void accumulate(const Box& box, int length, bool adding) const {
    const Walk patches(patches_along(box.rows), patches_along(box.cols));
    const int total = box.count * patches_along(box.rows) * patches_along(box.cols);
#pragma unroll 1
    for (int number = thread_index(); number < total; number += block_size()) {
      const Place place = patches.at(number);
      Patch<T> patch(box.rows, box.cols, place);
      patch.add_product(tile<T>(a_tiles, place.slot, box.rows, length),
                        tile<T>(b_tiles, place.slot, length, box.cols));
      const auto combine = [&](T sum, T held) {
        // A real alpha must not make NaN of an infinite sum's other part.
        if (is_scaled != 0) sum = imag_part(alpha) == 0 ? sum * real_part(alpha) : sum * alpha;
        return adding ? held + sum : sum;
      };
      if (has_c_tiles != 0) {
        patch.write_to(tile<T>(c_tiles, place.slot, box.rows, box.cols), adding, combine);
      } else {
        T* const first = static_cast<T*>(c.data) + offset_of(c, box.first + place.slot);
        patch.write_to({first, box.cols, 1, box.rows, box.cols}, false, combine);
      }
    }
  }
};

}  // namespace lanewise::gpu
