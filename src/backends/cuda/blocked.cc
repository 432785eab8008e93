#include "backends/cuda/blocked.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "backends/cuda/vendor/vendor.h"
#include "core/batch.h"

namespace lanewise::gpu {
namespace {

/// A length in two parts. The first is a power of two, which keeps blocks aligned for cuBLAS.
struct Halves {
  Index first, second;

  explicit Halves(Index length)
      : first(static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(2 * length / 3)))),
        second(length - first) {}
};

template <class Byte>
BasicView<Byte> rows(const BasicView<Byte>& a, Index first, Index count) {
  return a.sliced(-2, first, count);
}

template <class Byte>
BasicView<Byte> block(const BasicView<Byte>& a, Index i, Index j, Index height, Index width) {
  return rows(a, i, height).sliced(-1, j, width);
}

/// `result` if it is present and fit to compute in, or else a temporary that owns its memory.
Temporary workplace(const Queue& queue, const View& result, const ConstView& like) {
  if (result && is_native(result) && suits_blas(result)) return {result, nullptr};
  return queue.temporary(compute_type(like.dtype()), like.shape());
}

void deliver(const Queue& queue, const View& work, const View& result) {
  if (result && result.data() != work.data()) copy(queue, {.from = work, .to = result});
}

/// c -= a b.
void subtract_product(Queue& queue, const View& c, const ConstView& a, const ConstView& b) {
  multiply(queue, {.a = a, .b = b, .add = c, .c = c, .alpha = -1});
}

/// x = t⁻¹ x, for a triangle of the form `lower` or `upper`.
void substitute(Queue& queue, const ConstView& t, Form form, bool unit_diagonal, const View& x) {
  if (try_on_chip(queue, {.form = form,
                          .a = t,
                          .b = x,
                          .result = x,
                          .unit_diagonal = unit_diagonal,
                          .is_step = true})) {
    return;
  }
  const auto [top, bottom] = Halves(t.rows());
  const bool down = form == Form::lower;
  const Index first = down ? 0 : top;
  const Index second = down ? top : 0;
  const Index done = down ? top : bottom;
  const Index left = down ? bottom : top;
  substitute(queue, block(t, first, first, done, done), form, unit_diagonal, rows(x, first, done));
  subtract_product(queue, rows(x, second, left), block(t, second, first, left, done),
                   rows(x, first, done));
  substitute(queue, block(t, second, second, left, left), form, unit_diagonal,
             rows(x, second, left));
}

/// Where one triangle serves a batch axis of vectors, they become the columns of one matrix.
void substitute_shared(Queue& queue, ConstView t, Form form, bool unit_diagonal, View x) {
  for (int axis = x.rank() - 3; axis >= 0 && x.cols() == 1; --axis) {
    if (x.shape()[axis] == 1 || (t.shape()[axis] != 1 && t.strides()[axis] != 0)) continue;
    Shape shape = x.shape();
    Strides strides = x.strides();
    std::swap(shape[axis], shape[-1]);
    std::swap(strides[axis], strides[-1]);
    x = x.restrided(shape, strides);
    t = t.sliced(axis, 0, 1);
  }
  substitute(queue, t, form, unit_diagonal, x);
}

void lu_in_place(Queue& queue, const View& a, const View& pivots, bool pivot, int first_row) {
  constexpr Index kNarrowest = 8;  // that is worth splitting to get it on chip
  if (try_on_chip(queue, {.goal = Goal::factors,
                          .a = a,
                          .pivots = pivots,
                          .result = a,
                          .pivot = pivot,
                          .is_step = true,
                          .first_row = first_row})) {
    return;
  }
  const Index m = a.rows();
  const Index n = a.cols();
  if (n <= kNarrowest) return factor_panel(queue, a, pivots, pivot, first_row);

  const Index k = n > m ? m : Halves(n).first;
  const View left = block(a, 0, 0, m, k);
  const View right = block(a, 0, k, m, n - k);
  lu_in_place(queue, left, rows(pivots, 0, k), pivot, first_row);
  if (pivot) swap_rows(queue, right, rows(pivots, 0, k), first_row);
  substitute(queue, rows(left, 0, k), Form::lower, true, rows(right, 0, k));
  if (k == m) return;

  const View later = rows(pivots, k, n - k);
  subtract_product(queue, rows(right, k, m - k), rows(left, k, m - k), rows(right, 0, k));
  lu_in_place(queue, rows(right, k, m - k), later, pivot, first_row + narrow(k));
  if (pivot) swap_rows(queue, rows(left, k, m - k), later, first_row + narrow(k));
}

/// c -= l lᴴ in the lower triangle, and in the diagonal blocks' upper ones as it comes.
void subtract_square(Queue& queue, const View& c, const ConstView& l) {
  if (c.rows() <= 2 * Index{queue.tuning().block_tier}) {
    return subtract_product(queue, c, l, l.adjoint());
  }
  const auto [top, bottom] = Halves(c.rows());
  subtract_square(queue, block(c, 0, 0, top, top), rows(l, 0, top));
  subtract_product(queue, block(c, top, 0, bottom, top), rows(l, top, bottom),
                   rows(l, 0, top).adjoint());
  subtract_square(queue, block(c, top, top, bottom, bottom), rows(l, top, bottom));
}

void cholesky_in_place(Queue& queue, const View& a) {
  if (try_on_chip(queue, {.goal = Goal::factors,
                          .form = Form::positive_definite,
                          .a = a,
                          .result = a,
                          .is_step = true})) {
    return;
  }
  const auto [top, bottom] = Halves(a.rows());
  const View l11 = block(a, 0, 0, top, top);
  const View l21 = block(a, top, 0, bottom, top);
  const View a22 = block(a, top, top, bottom, bottom);
  cholesky_in_place(queue, l11);
  // l21 l11ᴴ = a21 is conj(l11) l21ᵀ = a21ᵀ.
  substitute(queue, ConstView(l11).conjugated(), Form::lower, false, l21.transposed());
  subtract_square(queue, a22, l21);
  cholesky_in_place(queue, a22);
}

/// Of native complex matrices, as real columns.
View imaginary_diagonal(const View& a) {
  Strides strides = a.strides();
  strides[-2] += strides[-1];
  for (int axis = 0; axis < a.rank(); ++axis) strides[axis] *= 2;
  const View parts(a.data(), real_type(a.dtype()), a.shape(), strides, a.device());
  return parts.restrided(a.batch_shape().followed_by({a.rows(), 1}), strides, 1);
}

/// As `workplace`, but the vendor gets dense column-major matrices.
Temporary workplace_for(const Queue& queue, const ConstView& a, const View& out, bool by_vendor) {
  if (!by_vendor) return workplace(queue, out, a);
  const Temporary transposed = workplace(queue, {}, a.transposed());
  return {transposed.transposed(), transposed.memory};
}

/// Copies a to the factors with `load`, and then factors them by `own`. Or cuSOLVER does, and `own`
/// only redoes each matrix that it may have got wrong, for which the host waits.
void factor(Queue& queue, const ConstView& a, Factors& factors, bool by_vendor,
            FunctionRef<void(const ConstView&, const View&)> load,
            FunctionRef<void(const View& matrix, const View& pivots)> own) {
  load(a, factors.matrix);
  if (!by_vendor) return own(factors.matrix, factors.pivots);
  const Temporary doubts = queue.temporary(DType::int32, a.batch_shape().followed_by({1, 1}));
  if constexpr (kHasVendor) factor_with_cusolver(queue, factors, doubts);
  mark_doubtful(queue, a, factors, doubts);
  factors.doubts.resize(doubts.size());
  queue.download(doubts.data(), factors.doubts.data(), doubts.size() * sizeof(std::int32_t));
  std::size_t position = 0;
  for_each_slab(a.batch_shape(), 1, [&](const Slab& one) {
    if (factors.doubts[position++] == 0) return;
    load(one.of(a), one.of(factors.matrix));
    own(one.of(factors.matrix), factors.pivots ? one.of(factors.pivots) : View());
  });
}

}  // namespace

Factors factor_lu(Queue& queue, const ConstView& a, bool pivot, const View& out) {
  const bool by_vendor = pivot && lu_suits_cusolver(queue, a);
  const Shape steps = a.batch_shape().followed_by({std::min(a.rows(), a.cols()), 1});
  Factors lu{workplace_for(queue, a, out, by_vendor), queue.temporary(DType::int32, steps)};
  factor(
      queue, a, lu, by_vendor,
      [&](const ConstView& from, const View& to) { copy(queue, {.from = from, .to = to}); },
      [&](const View& matrix, const View& pivots) {
        lu_in_place(queue, matrix, pivots, pivot, 0);
      });
  deliver(queue, lu.matrix, out);
  return lu;
}

Factors factor_cholesky(Queue& queue, const ConstView& a, const View& out) {
  const bool by_vendor = cholesky_suits_cusolver(queue, a);
  Factors l{workplace_for(queue, a, out, by_vendor)};
  // Nothing unread may reach cuBLAS, whose complex beta spreads NaN from one part to the other.
  const auto load = [&](const ConstView& from, const View& to) {
    copy(queue, {.from = from, .to = to, .part = CopyTask::Part::lower});
    if (is_complex(to.dtype())) copy(queue, {.to = imaginary_diagonal(to)});
  };
  factor(queue, a, l, by_vendor, load,
         [&](const View& matrix, const View&) { cholesky_in_place(queue, matrix); });
  if (out) copy(queue, {.from = l.matrix, .to = out, .part = CopyTask::Part::lower});
  return l;
}

void solve_factored(Queue& queue, const SolveTask& task, std::span<const std::int32_t> doubts) {
  const bool is_lu = task.form == Form::lu;
  const bool permutes_last = is_lu && task.transposed;
  // cuBLAS takes one matrix of x at a time.
  const bool by_vendor = std::ssize(doubts) == element_count(task.x.batch_shape());
  const Temporary x = workplace_for(queue, task.x, permutes_last ? View{} : task.x, by_vendor);
  if (is_lu && !permutes_last) {
    permute(queue, {.pivots = task.pivots, .from = task.b, .to = x});
  } else {
    using Diagonal = CopyTask::Diagonal;
    copy(queue, {.from = task.b, .to = x, .diagonal = task.b ? Diagonal::keep : Diagonal::one});
  }

  const auto divide_by = [&](const ConstView& t, Form form, bool unit_diagonal) {
    if (!by_vendor) return substitute_shared(queue, t, form, unit_diagonal, x);
    std::size_t position = 0;
    for_each_slab(x.batch_shape(), 1, [&](const Slab& one) {
      if (doubts[position++] != 0) {
        substitute_shared(queue, one.of(t), form, unit_diagonal, one.of(x));
      } else if constexpr (kHasVendor) {
        substitute_with_cublas(queue, one.of(t), form, unit_diagonal, one.of(x));
      }
    });
  };
  if (is_lu) {  // aᵀ = uᵀ lᵀ pᵀ
    const ConstView factors = task.transposed ? task.a.transposed() : task.a;
    divide_by(factors, Form::lower, !task.transposed);
    divide_by(factors, Form::upper, task.transposed);
  } else if (task.form == Form::cholesky) {
    divide_by(task.a, Form::lower, false);
    divide_by(task.a.adjoint(), Form::upper, false);
  } else {
    divide_by(task.a, task.form, task.unit_diagonal);
  }

  if (permutes_last) {
    permute(queue, {.pivots = task.pivots, .from = x, .to = task.x, .undo = true});
  } else {
    deliver(queue, x, task.x);
  }
}

Temporary copy_to_compute_in(const Queue& queue, const ConstView& a) {
  Temporary work = queue.temporary(compute_type(a.dtype()), a.shape());
  copy(queue, {.from = a, .to = work});
  return work;
}

Temporary inverse_of(Queue& queue, const Factors& lu) {
  Temporary inverse = queue.temporary(lu.matrix.dtype(), lu.matrix.shape());
  solve_factored(queue, {.form = Form::lu, .a = lu.matrix, .pivots = lu.pivots, .x = inverse},
                 lu.doubts);
  return inverse;
}

}  // namespace lanewise::gpu
