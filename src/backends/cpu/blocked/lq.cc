#include "backends/cpu/blocked/lq.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// `negated_product`, with its sums carried over as in `sum_in_runs`.
template <class T>
void negated_product_in_runs(Rows<T> c, Scalars<T> a, Rows<T> b, Index rows, Index vectors,
                             Index depth, Index run, const Team& team = {}) {
  negated_product(c, a, b, rows, vectors, std::min(run, depth), team);
  if (depth <= run) return;
  const Workspace<T> work(rows, vectors * kLanes<T>);
  const Rows<T> parts = work.rows();
  parts.clear(rows, vectors);
  for (Index k = run; k < depth; k += run) {
    subtract_product(parts, a.from(0, k), b.from(k, 0), rows, vectors, std::min(run, depth - k),
                     team);
    assign(c, rows, vectors, [&](Index i, Index j) LANEWISE_LAMBDA {
      Pack<T> part = parts.load(i, j), total = c.load(i, j);
      carry_over(part, total);
      parts.store(i, j, part);
      return total;
    });
  }
}

}  // namespace

template <class T>
RealOf<T> RowReflectors<T>::make(Index k) const {
  const Index start = k + offset_;
  const Index left = start / kLanes<T>;
  const Rows<T> y = y_.rows(k);
  y.clear(1, left);
  y.store(0, left,
          select(greater<T>(ints<T>(start), columns_of<T>(left)), splat(T{0}), y.load(0, left)));
  const RowReflector<T> h =
      make_row_reflector(y.from(0, left), vectors_for<T>(length_) - left, start % kLanes<T>);
  taus_[k] = h.tau;
  return h.beta;
}

template <class T>
HWY_NOINLINE void RowReflectors<T>::apply_one(Index k, Rows<T> x, Index rows, bool adjoint) const {
  const Index left = (k + offset_) / kLanes<T>;
  const Index vectors = vectors_for<T>(length_);
  const Rows<T> y = y_.rows(k);
  const Pack<T> tau = splat(adjoint ? conjugate(taus_[k]) : taus_[k]);
  for_blocks<kReflectedRows<T>>(Index{0}, rows, [&](Index first, auto height) LANEWISE_LAMBDA {
    const Rows<T> some = x.from(first, 0);
    Pack<T> along[height];
    set_zero(along);
    sum_in_runs(along, left, vectors, run_for(count_), [&](Index j) LANEWISE_LAMBDA {
      const Pack<T> entry = y.load(0, j);
      repeat(height, [&](int r) LANEWISE_LAMBDA {
        along[r] = add_conj_product(along[r], entry, some.load(r, j));
      });
    });
    repeat(height, [&](int r) LANEWISE_LAMBDA {
      along[r].re = hn::SumOfLanes(Tag<T>(), along[r].re);
      if constexpr (kIsComplex<T>) along[r].im = hn::SumOfLanes(Tag<T>(), along[r].im);
      along[r] = mul(tau, along[r]);
    });
    for (Index j = left; j < vectors; ++j) {
      const Pack<T> entry = y.load(0, j);
      repeat(height, [&](int r) LANEWISE_LAMBDA {
        some.store(r, j, sub_product(some.load(r, j), along[r], entry));
      });
    }
  });
}

// The reflectors y take away x yᴴ t⁻¹ y, where t has 1 / tau on its diagonal, and one triangle of
// y yᴴ: the upper if they come in order, and the lower if in reverse.
template <class T>
void RowReflectors<T>::apply_block(Index first, Rows<T> x, Index rows, bool adjoint) const {
  const Index count = std::min(block(), count_ - first);
  if (rows < 2 * block() || 2 * count < block()) {
    for (Index i = 0; i < count; ++i)
      apply_one(adjoint ? first + count - 1 - i : first + i, x, rows, adjoint);
    return;
  }
  const Index left = first / kLanes<T> * kLanes<T>;
  const Index depth = length_ - left;
  const Index vectors = vectors_for<T>(depth);
  x = x.from(0, left / kLanes<T>);
  const Workspace<T> columns(depth, count);
  columns.load_transposed(y_, first, left, count, depth);
  columns.conjugate(count);

  // Each of these comes out negated.
  const Workspace<T> t(count, count);
  const Workspace<T> along(rows, count);
  const Workspace<T> solved(count, depth);
  negated_product_in_runs(t.rows(), y_.scalars(first, left), columns.rows(), count,
                          vectors_for<T>(count), depth, run_for(count_));
  negated_product_in_runs(along.rows(), x.scalars(), columns.rows(), rows, vectors_for<T>(count),
                          depth, run_for(count_), team_);
  const Scratch<Reciprocal<T>> diagonal(count);
  for (Index i = 0; i < count; ++i) {
    diagonal[i] = {reals<T>(1),
                   splat(-(adjoint ? conjugate(taus_[first + i]) : taus_[first + count - 1 - i]))};
  }
  const Rows<T> y = y_.rows(first, left);
  assign(solved.rows(), count, vectors,
         [&](Index i, Index j) LANEWISE_LAMBDA { return y.load(i, j); });
  substitute(adjoint ? t.scalars() : t.scalars().turned(count), {false, diagonal.data()},
             adjoint ? solved.rows() : solved.rows().upside_down(count), count, vectors, team_);
  subtract_product(x, along.scalars(), solved.rows(), rows, vectors, count, team_);
}

template <class T>
void RowReflectors<T>::factor(const Workspace<T>& l) const {
  const Rows<T> y = y_.rows();
  const auto move_out = [&](Index i) LANEWISE_LAMBDA {
    for (Index j = 0; j < vectors_for<T>(count_); ++j)
      l.rows().store(i, j, before_column(i, j, y.load(i, j)));
  };
  for (Index first = 0; first < count_; first += block()) {
    const Index end = std::min(first + block(), count_);
    for (Index k = first; k < end; ++k) {
      poll();
      move_out(k);
      l.rows().set(k, k, make(k));
      apply_one(k, y.from(k + 1, 0), end - k - 1);
    }
    apply_block(first, y.from(end, 0), rows_ - end, false);
  }
  for (Index i = count_; i < rows_; ++i) move_out(i);
}

template <class T>
void RowReflectors<T>::apply(Rows<T> x, Index rows) const {
  for (Index first = 0; first < count_; first += block()) apply_block(first, x, rows, false);
}

template <class T>
void RowReflectors<T>::undo(Rows<T> x, Index rows, bool from_identity) const {
  if (from_identity) x.set_identity(rows, vectors_for<T>(length_));
  for (Index first = round_up(count_, block()) - block(); first >= 0; first -= block()) {
    poll();
    const Index untouched = from_identity ? first : 0;
    apply_block(first, x.from(untouched, 0), rows - untouched, true);
  }
}

#define LANEWISE_INSTANTIATE(T) template class RowReflectors<T>;
LANEWISE_FOR_EACH_TYPE(LANEWISE_INSTANTIATE)

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
