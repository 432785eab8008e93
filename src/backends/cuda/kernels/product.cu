// Small and thin products, read in place whatever their layout.
#include "backends/cuda/device/packets.cuh"
#include "backends/cuda/device/products.cuh"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/launch.cuh"

namespace lanewise::gpu {
namespace {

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
        Packet<T>& target = Packet<T>::at(&c(row(r), col(p)));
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

template <class T>
struct Product {
  Operand a, b, add, c;
  T alpha;
  Index depth;
  int tile_depth;
  Tiles a_tiles, b_tiles, c_tiles;
  Tiling tiling = {};

  __device__ void operator()() const {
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
      patch.write_to(tile<T>(c_tiles, place.slot, box.rows, box.cols), adding, [&](T sum, T held) {
        // A real alpha must not make NaN of an infinite sum's other part.
        const T term = imag_part(alpha) == 0 ? sum * real_part(alpha) : sum * alpha;
        return adding ? held + term : term;
      });
    }
  }
};

template <class T>
void multiply_as(const Queue& queue, const MatmulTask& task) {
  constexpr int kBlockBytes = 36 * 1024;
  constexpr int kSide = sizeof(T) == 16 ? 32 : 64;
  constexpr Index kTileDepth = sizeof(T) == sizeof(float) ? 64 : 16;
  constexpr int kEntriesPerThread = 8;
  const Shape batch = task.c.batch_shape();
  const Index rows = task.c.rows();
  const Index cols = task.c.cols();
  const Index depth = task.a.cols();
  const int tile_depth = narrow(std::min(depth, kTileDepth));

  // Square tiles, but for a thin product, whose long side takes up the room that is left.
  const auto side = [&](Index length, Index other) {
    const Index room =
        kBlockBytes / sizeof(T) / (std::min<Index>(other, kSide) + tile_depth + 2 * kPatch);
    return narrow(
        std::min(length, std::max<Index>(kSide, other <= kSide ? room / kPatch * kPatch : 0)));
  };
  Tiling tiling{rows, cols, side(rows, cols), side(cols, rows)};
  Tiles a_tiles, b_tiles, c_tiles;
  const auto lay_out = [&] {
    SharedLayout layout;
    a_tiles = layout.add_packet_rows(tiling.group, tiling.tile_rows, tile_depth, sizeof(T));
    b_tiles = layout.add_packet_rows(tiling.group, tile_depth, tiling.tile_cols, sizeof(T));
    c_tiles = layout.add_packet_rows(tiling.group, tiling.tile_rows, tiling.tile_cols, sizeof(T));
    return layout;
  };
  tiling.group = at_most_batch(std::max(1, kBlockBytes / lay_out().tile_bytes()), batch);
  const SharedLayout shared = lay_out();
  const LaunchShape shape{tiling, threads_for(shared.bytes() / sizeof(T) / kEntriesPerThread),
                          shared};
  const T alpha = from_parts<T>(static_cast<Real<T>>(task.alpha.real()),
                                static_cast<Real<T>>(task.alpha.imag()));
  launch<Product<T>>(queue, batch, shape, task.a, task.b, task.add, task.c, alpha, depth,
                     tile_depth, a_tiles, b_tiles, c_tiles);
}

}  // namespace

void multiply_small(const Queue& queue, const MatmulTask& task) {
  with_scalar(task.c.dtype(), [&]<class T>(T) { multiply_as<T>(queue, task); });
}

}  // namespace lanewise::gpu
