// Lays out the launch of a small or thin product. A small one gets an exact kernel.
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/product.cuh"
#include "backends/cuda/modules.h"
#include "core/message.h"

namespace lanewise::gpu {
namespace {

constexpr int kBlockBytes = 36 * 1024;
constexpr int kLongestExact = 64;

/// Whether the matrices are dense, and each of their rows is whole packets.
bool has_packet_rows(const ConstView& c) {
  const Index size = size_of(c.dtype());
  auto offsets = reinterpret_cast<std::uintptr_t>(c.data()) | c.cols() * size;
  for (int axis = 0; axis < c.rank() - 2; ++axis) offsets |= c.strides()[axis] * size;
  return is_native(c) && c.col_stride() == 1 && c.row_stride() == c.cols() &&
         offsets % kPacketBytes == 0;
}

/// Square tiles, but for a thin product, whose long side takes up the room that is left.
template <class T>
Tiling tiling_for(Index rows, Index cols, int tile_depth) {
  constexpr int kSide = sizeof(T) == 16 ? 32 : 64;
  const auto side = [&](Index length, Index other) {
    const Index room =
        kBlockBytes / sizeof(T) / (std::min<Index>(other, kSide) + tile_depth + 2 * kPatch);
    return narrow(
        std::min(length, std::max<Index>(kSide, other <= kSide ? room / kPatch * kPatch : 0)));
  };
  return {rows, cols, side(rows, cols), side(cols, rows)};
}

template <class T>
void multiply_as(const Queue& queue, const MatmulTask& task) {
  constexpr int kRoomForWholeDepth = 128 * 1024;
  const Shape batch = task.c.batch_shape();
  const Index depth = task.a.cols();
  const bool is_exact =
      depth > 0 && std::max({task.c.rows(), task.c.cols(), depth}) <= kLongestExact;
  const bool has_room = depth <= kLongestExact && queue.shared_limit() >= kRoomForWholeDepth;
  const int tile_depth = narrow(std::min<Index>(depth, sizeof(T) == 4 || has_room ? 64 : 16));
  LaunchShape shape{tiling_for<T>(task.c.rows(), task.c.cols(), tile_depth)};
  Tiling& tiling = shape.tiling;
  const bool stores_directly = is_exact && depth == tile_depth && !task.add &&
                               tiling.row_tiles() * tiling.col_tiles() == 1 &&
                               has_packet_rows(task.c);

  ProductPlan plan{tile_depth, depth == tile_depth, task.alpha != 1.0, !stores_directly};
  const auto lay_out = [&] {
    SharedLayout layout;
    const auto add = [&](int rows, int cols) {
      return layout.add_packet_rows(tiling.group, rows, cols, sizeof(T));
    };
    plan.a_tiles = add(tiling.tile_rows, tile_depth);
    plan.b_tiles = add(tile_depth, tiling.tile_cols);
    if (!stores_directly) plan.c_tiles = add(tiling.tile_rows, tiling.tile_cols);
    return layout;
  };
  const int fitting = std::max(1, kBlockBytes / lay_out().tile_bytes());
  constexpr int kExactThreads = 128, kEntriesPerThread = 8;
  const int patches = patches_along(tiling.tile_rows) * patches_along(tiling.tile_cols);
  tiling.group =
      is_exact ? std::clamp(kExactThreads / patches, 1, fitting) : at_most_batch(fitting, batch);
  shape.shared = lay_out();
  shape.threads =
      threads_for(is_exact ? std::max(patches, kExactThreads)
                           : shape.shared.bytes() / Index{sizeof(T) * kEntriesPerThread});

  const T alpha = from_parts<T>(static_cast<Real<T>>(task.alpha.real()),
                                static_cast<Real<T>>(task.alpha.imag()));
  for_each_launch(queue, batch, shape, [&](const Launch& launch) {
    const Grid& grid = launch.grid;
    plan.a_layout = grid.layout(task.a, tiling.tile_rows, tile_depth);
    plan.b_layout = grid.layout(task.b, tile_depth, tiling.tile_cols);
    plan.add_layout = grid.layout(task.add, tiling.tile_rows, tiling.tile_cols);
    plan.c_layout = grid.layout(task.c, tiling.tile_rows, tiling.tile_cols);
    plan.frame = launch.frame();
    const Product<T> kernel{plan,         grid(task.a), grid(task.b), grid(task.add),
                            grid(task.c), alpha,        depth,        launch.tiling};
    if (!is_exact) return start_kernel(launch, kernel);
    start_exact(launch, message("Product<", scalar_name(task.c.dtype()), ">"), kernel);
  });
}

}  // namespace

void multiply_small(const Queue& queue, const MatmulTask& task) {
  with_scalar(task.c.dtype(), [&]<class T>(T) { multiply_as<T>(queue, task); });
}

}  // namespace lanewise::gpu
