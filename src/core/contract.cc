#include "core/contract.h"

namespace lanewise {
namespace {

/// Folds a batch axis into the rows of a, add and c, if b is shared along it and the strides allow.
bool fold_into_rows(MatmulTask& task, int axis) {
  const Index rows = task.c.rows();
  const auto foldable = [&](const auto& stack) {
    return !stack || rows == 1 || stack.strides()[axis] == rows * stack.row_stride();
  };
  if (task.c.shape()[axis] == 1 || task.b.strides()[axis] != 0) return false;
  if (!foldable(task.a) || !foldable(task.add) || !foldable(task.c)) return false;

  const auto fold = [&](auto& stack) {
    if (!stack) return;
    Shape shape = stack.shape();
    Strides strides = stack.strides();
    if (rows == 1) strides[-2] = strides[axis];
    shape[-2] *= std::exchange(shape[axis], 1);
    stack = stack.restrided(shape, strides);
  };
  fold(task.a);
  fold(task.add);
  fold(task.c);
  task.b = task.b.sliced(axis, 0, 1);
  return true;
}

/// Whether `total` sums along an axis, counted from the end, of what is added to it.
bool sums_along(const View& total, int axis) {
  return -axis > total.rank() || total.shape()[axis] == 1;
}

/// Adds `terms`, which it overwrites, to `total`. Pairwise, so that errors grow slowly.
void add_pairwise(const Call& call, View terms, const View& total) {
  for (int axis = -terms.rank(); axis < 0; ++axis) {
    while (sums_along(total, axis) && terms.shape()[axis] > 1) {
      const Index half = terms.shape()[axis] / 2;
      const Index rest = terms.shape()[axis] - half;
      const View front = terms.sliced(axis, 0, half);
      call.run(CombineTask{.first = front, .second = terms.sliced(axis, rest, half), .to = front});
      terms = terms.sliced(axis, 0, rest);
    }
  }
  call.run(CombineTask{.first = total, .second = terms, .to = total});
}

/// The factors of a sum of products, broadcast to one batch. Its summed axes and the inner axis
/// are all alike, so they may be merged, exchanged and split to suit the kernels.
struct Contraction {
  ConstView a, bt;  ///< bt is the right factor transposed, so that the inner axis is last in both

  [[nodiscard]] Index inner() const { return a.cols(); }

  /// Applies the same change to the shape and strides of both.
  template <class Change>
  void rearrange(Change change) {
    for (ConstView* factor : {&a, &bt}) {
      Shape shape = factor->shape();
      Strides strides = factor->strides();
      change(shape, strides);
      *factor = factor->restrided(shape, strides);
    }
  }

  void exchange_inner_with(int axis) {
    rearrange([&](Shape& shape, Strides& strides) {
      std::swap(shape[axis], shape[-1]);
      std::swap(strides[axis], strides[-1]);
    });
  }

  /// Makes as long an inner axis as the strides allow out of those that `c` sums along.
  void lengthen_inner(const View& c) {
    for (int axis = -3; axis >= -a.rank(); --axis) {
      if (!sums_along(c, axis)) continue;
      // Storing a product far larger than its factors costs more than reading them with strides.
      const bool thin = c.rows() * c.cols() > 8 * (c.rows() + c.cols()) * inner();
      if (a.strides()[axis] == inner() * a.col_stride() &&
          bt.strides()[axis] == inner() * bt.col_stride()) {
        rearrange([&](Shape& shape, Strides&) { shape[-1] *= std::exchange(shape[axis], 1); });
      } else if ((thin || inner() == 1) && a.shape()[axis] > inner()) {
        exchange_inner_with(axis);
      }
    }
  }

  /// `count` pieces of the inner axis from `start`, along a new first batch axis.
  [[nodiscard]] Contraction pieces(Index start, Index count, Index length) const {
    Contraction result{a.sliced(-1, start, length), bt.sliced(-1, start, length)};
    result.rearrange([&](Shape& shape, Strides& strides) {
      shape.insert(0, count);
      strides.insert(0, length * strides[-1]);
    });
    return result;
  }

  void add_to(const Call& call, const View& c, std::complex<double> alpha) const {
    const Index limit = call.slab_limit(c.rows() * c.cols() * size_of(c.dtype()));
    for_each_slab(a.batch_shape(), limit, [&](const Slab& slab) {
      const Array terms = call.temporary(c.dtype(), slab.shape().followed_by({c.rows(), c.cols()}));
      multiply(call, {.a = slab.of(a), .b = slab.of(bt).transposed(), .c = terms, .alpha = alpha});
      add_pairwise(call, terms, slab.of(c));
    });
  }
};

}  // namespace

void multiply(const Call& call, MatmulTask task) {
  if (!plan_batch(task)) return;
  for (int axis = task.c.rank() - 3; axis >= 0; --axis) {
    if (fold_into_rows(task, axis) || task.a.strides()[axis] != 0 || task.c.shape()[axis] == 1) {
      continue;
    }
    MatmulTask flipped = transposed(task);
    if (fold_into_rows(flipped, axis)) task = flipped;
  }
  call.run(task);
}

void add_sum(const Call& call, const ConstView& from, const View& to) {
  if (from.size() == 0) return;
  const Index limit = call.slab_limit(from.rows() * from.cols() * size_of(to.dtype()));
  for_each_slab(from.batch_shape(), limit, [&](const Slab& slab) {
    const Array terms = call.temporary(to.dtype(), slab.of(from).shape());
    call.run(CopyTask{slab.of(from), terms});
    add_pairwise(call, terms, slab.of(to));
  });
}

void contract(const Call& call, const MatmulTask& task) {
  const View& c = task.c;
  Shape batch = task.a.batch_shape();
  broadcast_into(batch, task.b.batch_shape());
  const Index matrices = element_count(c.batch_shape());
  if (c.size() == 0 || element_count(batch) == matrices) {
    multiply(call, task);
    return;
  }
  Contraction sum{task.a.broadcast_to(batch.followed_by({c.rows(), task.a.cols()})),
                  task.b.transposed().broadcast_to(batch.followed_by({c.cols(), task.a.cols()}))};
  sum.lengthen_inner(c);

  // A long sum into a small result is cut into pieces, which gives every core some of it.
  constexpr Index kPiece = 256;
  constexpr Index kSmallResult = Index{1} << 16;
  const Index count = c.size() < kSmallResult ? sum.inner() / kPiece : 0;
  if (count < 2 && element_count(sum.a.batch_shape()) == matrices) {
    multiply(call, {sum.a, sum.bt.transposed(), task.add, c, task.alpha});
    return;
  }
  if (!task.add) call.run(CopyTask{.to = c});
  const Index done = count * kPiece;
  if (count > 0) sum.pieces(0, count, kPiece).add_to(call, c, task.alpha);
  if (done < sum.inner()) sum.pieces(done, 1, sum.inner() - done).add_to(call, c, task.alpha);
}

}  // namespace lanewise
