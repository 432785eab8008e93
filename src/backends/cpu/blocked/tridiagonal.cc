// Householder's reduction, from the last row up, so that what remains always starts on a vector.
//
// A step is hᴴ a h = a - wᴴ y - yᴴ w, where w = conj(tau) r - |tau|² (r yᴴ) y / 2 and r = y a. Each
// update is put off until the next step, whose product r then comes from the same pass over a.
#include "backends/cpu/blocked/tridiagonal.h"

#include "backends/cpu/blocked/reflectors.h"
#include "backends/cpu/simd/dot.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T>
struct Reduction {
  using Real = RealOf<T>;
  /// The rows of `held`: the update that is due, and the parts of r from each side of the diagonal.
  enum : Index { kY, kW, kBelow, kAbove, kHeldRows };

  Rows<T> a, held;
  const Padded<Real>& d;

  /// x minus its part of the update, where y_i and w_i are the conjugated entries for its row.
  static HWY_INLINE Pack<T> updated(Pack<T> x, Pack<T> y_i, Pack<T> w_i, Pack<T> y, Pack<T> w) {
    return sub_product(sub_product(x, w_i, y), y_i, w);
  }

  /// Updates row k and the diagonal, and takes that row out of the update.
  HWY_INLINE void finish_row(Index k) const {
    const Pack<T> y_k = conj(held.scalars().load(kY, k));
    const Pack<T> w_k = conj(held.scalars().load(kW, k));
    for (Index j = 0; j < vectors_for<T>(k + 1); ++j) {
      const Pack<T> y = held.load(kY, j);
      const Pack<T> w = held.load(kW, j);
      d.store(j * kLanes<T>, add_real_product(d.load(j * kLanes<T>), y, scale(w, reals<T>(-2))));
      a.store(k, j, before_column(k, j, updated(a.load(k, j), y_k, w_k, y, w)));
      held.store(kY, j, before_column(k, j, y));
      held.store(kW, j, before_column(k, j, w));
    }
  }

  /// Updates a few rows from `top` on, and adds their part of r for the reflector in row k. Rows
  /// from k on meet only zeros, and stay as they are.
  HWY_INLINE void sweep(Index top, Index k) const {
    constexpr int kRows = kReducedRows;
    Pack<T> y_i[kRows], w_i[kRows], next_i[kRows], dots[kRows];
    LANEWISE_UNROLL
    for (int i = 0; i < kRows; ++i) {
      y_i[i] = conj(held.scalars().load(kY, top + i));
      w_i[i] = conj(held.scalars().load(kW, top + i));
      next_i[i] = a.scalars().load(k, top + i);
      dots[i] = splat(T{0});
    }
    const auto pass = [&](Index j, bool meets_diagonal) LANEWISE_LAMBDA {
      const Pack<T> y = held.load(kY, j);
      const Pack<T> w = held.load(kW, j);
      const Pack<T> next = conj(a.load(k, j));
      Pack<T> below = held.load(kBelow, j);
      LANEWISE_UNROLL
      for (int i = 0; i < kRows; ++i) {
        Pack<T> x = updated(a.load(top + i, j), y_i[i], w_i[i], y, w);
        if (meets_diagonal) x = before_column(top + i, j, x);
        a.store(top + i, j, x);
        below = add_product(below, next_i[i], x);
        dots[i] = add_product(dots[i], next, x);
      }
      held.store(kBelow, j, below);
    };
    Index j = 0;
    for (; j < top / kLanes<T>; ++j) pass(j, false);
    for (; j < vectors_for<T>(top + kRows - 1); ++j) pass(j, true);

    const auto store_sums = [&](Vec<T> Pack<T>::* part, Real* sums) LANEWISE_LAMBDA {
      Vec<T> parts[kRows];
      LANEWISE_UNROLL
      for (int i = 0; i < kRows; ++i) parts[i] = dots[i].*part;
      LANEWISE_UNROLL
      for (int i = 0; i < kRows; i += kBlock<Real>) sum_each(Tag<T>(), parts + i, sums + i);
    };
    Real* above = held.from(kAbove, 0).data + top;
    store_sums(&Pack<T>::re, above);
    if constexpr (kIsComplex<T>) store_sums(&Pack<T>::im, above + held.imag);
  }

  /// Makes the reflector in row k the update that is due.
  HWY_INLINE void hold(Index k, T tau) const {
    Vec<T> products = reals<T>(0);
    for (Index j = 0; j < vectors_for<T>(k); ++j) {
      const Pack<T> y = a.load(k, j);
      const Pack<T> sides = add(held.load(kBelow, j), conj(held.load(kAbove, j)));
      const Pack<T> r = before_column(k, j, add(sides, scale(y, d.load(j * kLanes<T>))));
      products = add_real_product(products, r, y);
      held.store(kY, j, y);
      held.store(kW, j, mul(splat(conjugate(tau)), r));
      held.store(kBelow, j, splat(T{0}));
    }
    const Vec<T> along = hn::Mul(hn::SumOfLanes(Tag<T>(), products), reals<T>(-std::norm(tau) / 2));
    for (Index j = 0; j < vectors_for<T>(k); ++j) {
      held.store(kW, j, add(held.load(kW, j), scale(held.load(kY, j), along)));
    }
  }

  /// It takes a copy of the cursors, which no store can then be thought to change.
  static HWY_NOINLINE RowReflector<T> step(const Reduction self, Index k) {
    self.finish_row(k);
    const RowReflector<T> h = make_row_reflector(self.a.from(k, 0), vectors_for<T>(k), k - 1);
    for (Index top = 0; top < k; top += kReducedRows) self.sweep(top, k);
    self.hold(k, h.tau);
    return h;
  }
};

}  // namespace

template <class T>
void reduce_to_tridiagonal(const Workspace<T>& a, Index n, const Padded<RealOf<T>>& d, RealOf<T>* e,
                           T* taus) {
  const Index width = round_up(n, kReducedRows);
  const Workspace<T> held(Reduction<T>::kHeldRows, width);
  held.rows().clear(Reduction<T>::kHeldRows, vectors_for<T>(width));
  const Reduction<T> reduction{a.rows(), held.rows(), d};
  for (Index k = n - 1; k > 0; --k) {
    if (k > cutoffs::kLanes) poll();
    const RowReflector<T> h = Reduction<T>::step(reduction, k);
    taus[k] = h.tau;
    e[k - 1] = h.beta;
  }
  reduction.finish_row(0);
}

template <class T>
void undo_reduction(const Workspace<T>& a, Index n, const T* taus, Rows<T> x, const Team& team) {
  const Index block =
      n <= cutoffs::kFewReflectorsOrder ? cutoffs::kFewReflectors : cutoffs::kManyReflectors;
  // The odd ones come first, where they are shortest.
  for (Index first = 1, count = (n - 2) % block + 1; first < n; first += count, count = block) {
    apply_reflectors(a, first, 0, taus + first, count, x, first + count - 1, vectors_for<T>(n),
                     team);
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define LANEWISE_INSTANTIATE(T)                                                             \
  template void reduce_to_tridiagonal(const Workspace<T>&, Index, const Padded<RealOf<T>>&, \
                                      RealOf<T>*, T*);                                      \
  template void undo_reduction(const Workspace<T>&, Index, const T*, Rows<T>, const Team&);
// NOLINTEND(bugprone-macro-parentheses)
LANEWISE_FOR_EACH_TYPE(LANEWISE_INSTANTIATE)

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
