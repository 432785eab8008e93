// Copies and weighted sums. They pass through shared memory so that transposes coalesce too.
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/launch.cuh"

namespace lanewise::gpu {
namespace {

constexpr int kTileBytes = 16 * 1024;
constexpr int kEntriesPerThread = 4;

template <class T>
LaunchShape shape_for(const ConstView& to) {
  Tiling tiling = Tiling::of(to.rows(), to.cols(), kTileBytes / sizeof(T));
  tiling.group = at_most_batch(tiling.group, to.batch_shape());
  return {tiling,
          threads_for(tiling.group * tiling.tile_rows * tiling.tile_cols / kEntriesPerThread)};
}

template <class T>
Tiles add_box(LaunchShape& shape) {
  const Tiling& tiling = shape.tiling;
  return shape.shared.add(tiling.group, tiling.tile_rows, tiling.tile_cols, sizeof(T));
}

template <class T>
struct Copy {
  Operand from, to;
  Mask mask;
  Tiles tiles;
  Tiling tiling = {};

  __device__ void operator()() const {
    const Box box = Box::of(tiling);
    load<T>(from, box, tiles, mask);
    finish_copies();
    store<T>(tiles, to, box);
  }
};

template <class T>
void copy_as(const Queue& queue, const CopyTask& task) {
  LaunchShape shape = shape_for<T>(task.to);
  const Tiles tiles = add_box<T>(shape);
  launch<Copy<T>>(queue, task.to.batch_shape(), shape, task.from, task.to,
                  Mask{task.part, task.diagonal}, tiles);
}

template <class T>
struct Combine {
  Operand first, second, scale, gate, to;
  CombineTask::Weights first_weights, second_weights;
  Index gate_rows, gate_cols;
  Tiles first_tiles, second_tiles, open;
  Tiling tiling = {};

  __device__ void operator()() const {
    const Box box = Box::of(tiling);
    const bool gated = gate.data != nullptr;
    load<T>(first, box, first_tiles);
    if (second.data != nullptr) load<T>(second, box, second_tiles);
    for (int slot = thread_index(); gated && slot < box.count; slot += block_size()) {
      entry<int>(open, {slot, 0, 0}) = 0;
    }
    finish_copies();
    if (gated) open_gates(box);

    const int diagonal = box.diagonal();
    store_each<T>(to, box, [&](Place place) {
      const int height = place.j - place.i - diagonal;
      const Real<T> u = weight(first_weights, height);
      const Real<T> v = second.data != nullptr ? weight(second_weights, height) : 0;
      if ((u == 0 && v == 0) || (gated && entry<int>(open, {place.slot, 0, 0}) == 0)) return T{};
      T value = u != 0 ? entry<T>(first_tiles, place) * u : T{};
      if (v != 0) value = value + entry<T>(second_tiles, place) * v;
      if (scale.data == nullptr) return value;
      return read<T>(scale, offset_of(scale, box.first + place.slot)) * value;
    });
  }

  __device__ static float weight(CombineTask::Weights weights, int height) {
    if (height == 0) return weights.diagonal;
    return height < 0 ? weights.below : weights.above;
  }

  /// The threads are shared out among the matrices, and each stops at its first nonzero.
  __device__ void open_gates(const Box& box) const {
    const int each = std::max(1, block_size() / box.count);
    for (int slot = thread_index() / each; slot < box.count; slot += block_size()) {
      for (Index number = thread_index() % each; number < gate_rows * gate_cols; number += each) {
        const Index i = number < gate_cols ? 0 : number / gate_cols;
        if (is_zero(read<T>(gate, offset_of(gate, box.first + slot, i, number - i * gate_cols)))) {
          continue;
        }
        atomicOr(&entry<int>(open, {slot, 0, 0}), 1);
        break;
      }
    }
    sync_block();
  }
};

template <class T>
void combine_as(const Queue& queue, const CombineTask& task) {
  const Index gate_rows = task.gate ? task.gate.rows() : 0;
  const Index gate_cols = task.gate ? task.gate.cols() : 0;
  LaunchShape shape = shape_for<T>(task.to);
  if (gate_rows * gate_cols > task.to.rows() * task.to.cols()) {  // then the gate is the work
    shape.tiling.group = std::min(shape.tiling.group, shape_for<T>(task.gate).tiling.group);
    shape.threads = shape_for<T>(task.gate).threads;
  }
  const Tiles first = add_box<T>(shape);
  const Tiles second = task.second ? add_box<T>(shape) : Tiles{};
  const Tiles open = shape.shared.add(task.gate ? shape.tiling.group : 0, 1, 1, sizeof(int));
  launch<Combine<T>>(queue, task.to.batch_shape(), shape, task.first, task.second, task.scale,
                     task.gate, task.to, task.first_weights, task.second_weights, gate_rows,
                     gate_cols, first, second, open);
}

}  // namespace

void copy(const Queue& queue, const CopyTask& task) {
  if (task.to.dtype() == DType::int32) return copy_as<int>(queue, task);
  with_scalar(task.to.dtype(), [&]<class T>(T) { copy_as<T>(queue, task); });
}

void combine(const Queue& queue, CombineTask task) {
  with_scalar(task.to.dtype(), [&]<class T>(T) {
    const Tiling tiling = shape_for<T>(task.to).tiling;
    Temporary open;
    if (task.gate && tiling.row_tiles() * tiling.col_tiles() > 1) {
      // Reduce each gate to one entry, or every block of a matrix would search the whole of it.
      open = queue.temporary(task.to.dtype(), task.to.batch_shape().followed_by({1, 1}));
      copy_as<T>(queue, {.to = open, .diagonal = CopyTask::Diagonal::one});
      combine_as<T>(queue, {.first = open, .gate = task.gate, .to = open});
      task.gate = open;
    }
    combine_as<T>(queue, task);
  });
}

}  // namespace lanewise::gpu
