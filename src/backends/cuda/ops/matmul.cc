#include "backends/cuda/backend.h"
#include "backends/cuda/vendor/vendor.h"

namespace lanewise::gpu {
namespace {

/// The rounding error of a running sum grows with its length, so longer ones are cut into pieces.
/// A half type's are in float32, which has 13 bits or more to spare.
constexpr Index kLongestSum = 1024;
constexpr Index kLongestHalfSum = 16 * kLongestSum;

/// The product over part of the inner axis.
MatmulTask stretch(MatmulTask task, Index first, Index length) {
  task.a = task.a.sliced(-1, first, length);
  task.b = task.b.sliced(-2, first, length);
  return task;
}

/// Cuts the columns into `count` parts, along a new last batch axis.
ConstView cut_columns(const ConstView& stack, Index count) {
  Shape shape = stack.shape();
  Strides strides = stack.strides();
  shape[-1] /= count;
  shape.insert(-3, count);
  strides.insert(-3, shape[-1] * stack.col_stride());
  return stack.restrided(shape, strides);
}

/// For a small result: `count` pieces as one batch, then what they leave, then the sum of all.
void sum_side_by_side(Queue& queue, const MatmulTask& task, Index count) {
  const Index depth = task.a.cols();
  const Index covered = depth - depth % (count * kLongestSum);
  const DType wide = compute_type(task.c.dtype());
  const Shape batch = task.c.batch_shape();
  const Index rows = task.c.rows();
  const Index cols = task.c.cols();
  const Temporary pieces = queue.temporary(wide, batch.followed_by({count + 1, rows, cols}));

  const MatmulTask most = stretch(task, 0, covered);
  const MatmulTask rest = stretch(task, covered, depth - covered);
  multiply(queue, {.a = cut_columns(most.a, count),
                   .b = cut_columns(most.b.transposed(), count).transposed(),
                   .c = pieces.sliced(-3, 0, count)});
  multiply(
      queue,
      {.a = rest.a.with_axis(-3), .b = rest.b.with_axis(-3), .c = pieces.sliced(-3, count, 1)});

  // Each row of c is a row of ones times that row's partial sums.
  Strides strides = pieces.strides();
  std::swap(strides[-3], strides[-2]);
  const View sums = pieces.restrided(batch.followed_by({rows, count + 1, cols}), strides);
  const Temporary one = queue.temporary(wide, {1, 1, 1});
  copy(queue, {.to = one, .diagonal = CopyTask::Diagonal::one});
  multiply_small(queue, {one.broadcast_to(batch.followed_by({rows, 1, count + 1})), sums,
                         task.add.with_axis(-2), task.c.with_axis(-2), task.alpha});
}

/// For a large result: each piece is added to it in turn.
void sum_in_turn(Queue& queue, const MatmulTask& task) {
  for (Index first = 0; first < task.a.cols(); first += kLongestSum) {
    MatmulTask piece = stretch(task, first, std::min(kLongestSum, task.a.cols() - first));
    if (first > 0) piece.add = task.c;
    multiply(queue, piece);
  }
}

void multiply_in_pieces(Queue& queue, const MatmulTask& task) {
  // A fraction of a slab of partial sums is enough to occupy the device.
  const Index room = queue.slab_limit(16 * task.c.size() * size_of(compute_type(task.c.dtype())));
  const Index count = std::min({task.a.cols() / kLongestSum, kLongestSum, room});
  if (count > 1 && task.c.rank() < Shape::kCapacity) return sum_side_by_side(queue, task, count);
  if (!is_half(task.c.dtype())) return sum_in_turn(queue, task);
  in_slabs(queue, task, matrix_bytes(task.c), [&](const MatmulTask& part) {
    const Temporary wide = queue.temporary(DType::float32, part.c.shape());  // to round just once
    sum_in_turn(queue, {part.a, part.b, part.add, wide, part.alpha});
    copy(queue, {.from = wide, .to = part.c});
  });
}

}  // namespace

void multiply(Queue& queue, const MatmulTask& task) {
  const Tuning& tuning = queue.tuning();
  const Index depth = task.a.cols();
  std::array lengths{task.c.rows(), task.c.cols(), depth};
  std::ranges::sort(lengths);
  const auto [shortest, middle, longest] = lengths;
  // cuBLAS takes an alpha of zero as leave to skip the operands, NaN and all.
  if (depth == 0 || task.alpha == 0.0 || longest <= tuning.own_product ||
      (middle <= tuning.thin_product && depth <= kLongestSum)) {
    multiply_small(queue, task);
  } else if (depth > (is_half(task.c.dtype()) ? kLongestHalfSum : kLongestSum)) {
    multiply_in_pieces(queue, task);
  } else {
    multiply_with_cublas(queue, task);
  }
}

void add_matmul(CudaBackend& table) { table.add<MatmulTask>(multiply); }

}  // namespace lanewise::gpu
