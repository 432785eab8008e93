// Small and thin products, read in place whatever their layout.
#include "backends/cuda/device/products.cuh"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/launch.cuh"

namespace lanewise::gpu {
namespace {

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
    if (starts_from_add) load<T>(add, box, c_tiles);
    if (depth == 0) finish_copies();
    // Each stretch of the inner axis is summed apart, which bounds the rounding error.
    for (Index first = 0; first < depth; first += tile_depth) {
      const int length = static_cast<int>(std::min<Index>(depth - first, tile_depth));
      load<T>(a, box.with(box.row, first, box.rows, length), a_tiles);
      load<T>(b, box.with(first, box.col, length, box.cols), b_tiles);
      finish_copies();
      accumulate(box, length, starts_from_add || first > 0);
      sync_block();
    }
    store<T>(c_tiles, c, box);
  }

  __device__ __forceinline__ void accumulate(const Box& box, int length, bool adding) const {
    const Walk patches(patches_along(box.rows), patches_along(box.cols));
    const int total = box.count * patches_along(box.rows) * patches_along(box.cols);
#pragma unroll 1
    for (int number = thread_index(); number < total; number += block_size()) {
      const Place patch = patches.at(number);
      const Matrix<T> result = tile<T>(c_tiles, patch.slot, box.rows, box.cols);
      multiply_patch(tile<T>(a_tiles, patch.slot, box.rows, length),
                     tile<T>(b_tiles, patch.slot, length, box.cols), patch.i, patch.j,
                     [&](int i, int j, T sum) {
                       // A real alpha must not make NaN of an infinite sum's other part.
                       const T term = imag_part(alpha) == 0 ? sum * real_part(alpha) : sum * alpha;
                       result(i, j) = adding ? result(i, j) + term : term;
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
    const Index room = kBlockBytes / sizeof(T) / (std::min<Index>(other, kSide) + tile_depth + 2);
    return narrow(
        std::min(length, std::max<Index>(kSide, other <= kSide ? room / kPatch * kPatch : 0)));
  };
  Tiling tiling{rows, cols, side(rows, cols), side(cols, rows)};
  Tiles a_tiles, b_tiles, c_tiles;
  const auto lay_out = [&] {
    SharedLayout layout;
    a_tiles = layout.add(tiling.group, tiling.tile_rows, tile_depth, sizeof(T));
    b_tiles = layout.add(tiling.group, tile_depth, tiling.tile_cols, sizeof(T));
    c_tiles = layout.add(tiling.group, tiling.tile_rows, tiling.tile_cols, sizeof(T));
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
