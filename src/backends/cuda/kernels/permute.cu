// Row swaps. LAPACK's must be applied one after another, but each row can find where it comes from
// on its own, by following them backwards. Then all rows move at once.
#include "backends/cuda/device/steps.cuh"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/launch.cuh"

namespace lanewise::gpu {
namespace {

__device__ inline int after_swap(int row, int one, int other) {
  if (row == one) return other;
  return row == other ? one : row;
}

template <class T>
struct Permute {
  Operand pivots, from, to;
  Report status;
  int steps;
  bool undo;
  Tiles sources;  ///< -1 where the pivots are invalid
  Tiling tiling = {};

  __device__ void operator()() const {
    const Box box = Box::of(tiling);
    const Walk rows(box.rows, 1);
    for (int number = thread_index(); number < box.count * box.rows; number += block_size()) {
      const Place place = rows.at(number);
      const int row = static_cast<int>(box.row) + place.i;
      const int source = source_of(box.first + place.slot, row);
      entry<int>(sources, place) = source;
      if (row == 0 && box.col == 0) {
        report(status, box.first + place.slot, std::min(source, 0), source < 0);
      }
    }
    sync_block();
    store_each<T>(to, box, [&](Place place) {
      const int source = entry<int>(sources, {place.slot, place.i, 0});
      const Index col = box.col + place.j;
      if (source < 0) return not_a_number<T>();
      if (from.data == nullptr) return from_parts<T>(source == col ? 1 : 0);
      return read<T>(from, offset_of(from, box.first + place.slot, source, col));
    });
  }

  [[nodiscard]] __device__ int source_of(Index position, int row) const {
    const Matrix<int, Index> swaps = in_place<int>(pivots, position, steps, 1);
    bool valid = true;
#pragma unroll 4
    for (int step = 0; step < steps; ++step) {
      const int k = undo ? step : steps - 1 - step;
      const int pivot = swaps(k);
      valid = valid && is_valid_pivot(pivot, k, static_cast<int>(tiling.rows));
      row = after_swap(row, k, std::max(pivot, 1) - 1);
    }
    return valid ? row : -1;
  }
};

/// In place. A block takes a strip of columns, and moves the rows of so many swaps at a
/// time through its registers.
template <class T>
struct SwapRows {
  static constexpr int kStrip = 32;
  static constexpr int kLines = kMaxBlock / kStrip;
  static constexpr int kMoved = 2 * kStrip;

  Operand a, pivots;
  int steps, first_row;
  Tiles moves;  ///< the source and the target of each row that may move
  Tiling tiling = {};

  __device__ void operator()() const {
    const Box box = Box::of(tiling);
    const Matrix<int, Index> swaps = in_place<int>(pivots, box.first, steps, 1);
    const Matrix<int> move = tile<int>(moves, 0, kMoved, 2);
    const int lane = thread_index() % kStrip;
    T* const column = static_cast<T*>(a.data) +
                      offset_of(a, box.first, 0, box.col + std::min(lane, box.cols - 1));
    for (int first = 0; first < steps; first += kStrip) {
      const int end = std::min(first + kStrip, steps);
      if (thread_index() < kMoved) {
        const int k = std::min(first + lane, end - 1);
        const int target = thread_index() < kStrip ? k : swaps(k) - 1 - first_row;
        int source = target;
        for (int step = end - 1; step >= first; --step) {
          source = after_swap(source, step, swaps(step) - 1 - first_row);
        }
        move(thread_index(), 0) = source;
        move(thread_index(), 1) = source == target ? -1 : target;
      }
      sync_block();
      std::array<T, kMoved / kLines> values{};
      std::array<int, kMoved / kLines> targets{};
#pragma unroll
      for (int i = 0; i < kMoved / kLines; ++i) {
        const int moved = i * kLines + thread_index() / kStrip;
        targets[i] = lane < box.cols ? move(moved, 1) : -1;
        if (targets[i] >= 0) values[i] = column[move(moved, 0) * a.row_stride];
      }
      sync_block();
#pragma unroll
      for (int i = 0; i < kMoved / kLines; ++i) {
        if (targets[i] >= 0) column[targets[i] * a.row_stride] = values[i];
      }
    }
  }
};

}  // namespace

void permute(const Queue& queue, const PermuteTask& task) {
  const Shape batch = task.to.batch_shape();
  constexpr int kBoxEntries = 4096;
  Tiling tiling = Tiling::of(narrow(task.to.rows()), task.to.cols(), kBoxEntries);
  tiling.group = at_most_batch(tiling.group, batch);
  LaunchShape shape{tiling, threads_for(tiling.group * tiling.tile_rows * tiling.tile_cols)};
  const Tiles sources = shape.shared.add(tiling.group, tiling.tile_rows, 1, sizeof(int));
  with_scalar(task.to.dtype(), [&]<class T>(T) {
    launch<Permute<T>>(queue, batch, shape, task.pivots, task.from, task.to, task.status,
                       narrow(task.pivots.rows()), task.undo, sources);
  });
}

void swap_rows(const Queue& queue, const View& a, const ConstView& pivots, int first_row) {
  with_scalar(a.dtype(), [&]<class T>(T) {
    LaunchShape shape{{.cols = a.cols(), .tile_cols = SwapRows<T>::kStrip}};
    const Tiles moves = shape.shared.add(1, SwapRows<T>::kMoved, 2, sizeof(int));
    launch<SwapRows<T>>(queue, a.batch_shape(), shape, a, pivots, narrow(pivots.rows()), first_row,
                        moves);
  });
}

}  // namespace lanewise::gpu
