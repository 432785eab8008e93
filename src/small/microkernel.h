// The register-blocked product, the substitution built on it, and the search for pivots.
//
// An operand is any cursor with load(i, j), store(i, j, pack) and from(i, j). With a matrix in each
// lane, every entry is a pack. With one matrix at a time, the left operand broadcasts its scalars
// and the others hold a row's consecutive entries in each pack.
#pragma once

#include "small/pack.h"

LANEWISE_BEGIN_SMALL

template <class T, int kRows, int kCols, class P = Pack<T>>
struct Registers {
  P at[kRows][kCols];

  template <class Visit>
  LANEWISE_INLINE void for_each(Visit visit) {
    LANEWISE_UNROLL
    for (int i = 0; i < kRows; ++i) {
      LANEWISE_UNROLL
      for (int j = 0; j < kCols; ++j) visit(i, j, at[i][j]);
    }
  }

  LANEWISE_INLINE void clear() {
    for_each([](int, int, P& value) LANEWISE_LAMBDA { set_zero(value); });
  }
  template <class Cursor>
  LANEWISE_INLINE void load(Cursor c) {
    for_each([&](int i, int j, P& value) LANEWISE_LAMBDA { value = c.load(i, j); });
  }
  template <class Cursor>
  LANEWISE_INLINE void store(Cursor c) {
    for_each([&](int i, int j, P& value) LANEWISE_LAMBDA { c.store(i, j, value); });
  }

  /// Adds kSign a b, term by term in order, so that the blocking does not change a bit.
  /// Any `chores` are called once for each term.
  template <int kSign, class Left, class Right, class... Chores>
  LANEWISE_INLINE void accumulate(Left a, Right b, Index depth, Chores... chores) {
    const auto update = [](P& c, P left, P right) LANEWISE_LAMBDA {
      if constexpr (kSign > 0) {
        c = add_product(c, left, right);
      } else {
        c = sub_product(c, left, right);
      }
    };
    for (Index k = 0; k < depth; ++k, a = a.from(0, 1), b = b.from(1, 0)) {
      (chores(), ...);
      // The shorter side stays in registers while the longer streams past it.
      constexpr bool kHoldLeft = kRows < kCols;
      constexpr int kHeld = std::min(kRows, kCols);
      constexpr int kStreamed = std::max(kRows, kCols);
      P held[kHeld];
      LANEWISE_UNROLL
      for (int h = 0; h < kHeld; ++h) held[h] = kHoldLeft ? a.load(h, 0) : b.load(0, h);
      LANEWISE_UNROLL
      for (int s = 0; s < kStreamed; ++s) {
        const P streamed = kHoldLeft ? b.load(0, s) : a.load(s, 0);
        LANEWISE_UNROLL
        for (int h = 0; h < kHeld; ++h) {
          if constexpr (kHoldLeft) {
            update(at[h][s], held[h], streamed);
          } else {
            update(at[s][h], streamed, held[h]);
          }
        }
      }
    }
  }
};

/// c -= a b, for kRows x kCols of c.
template <class T, int kRows, int kCols, class Left, class Right>
LANEWISE_INLINE void subtract_block(Right c, Left a, Right b, Index depth) {
  Registers<T, kRows, kCols> block;
  block.load(c);
  block.template accumulate<-1>(a, b, depth);
  block.store(c);
}

/// Follows each lane's first largest entry, as the rows go by.
template <class T>
class PivotSearch {
 public:
  LANEWISE_INLINE PivotSearch()
      : best_(ints<T>(std::numeric_limits<Int<T>>::min())), row_(ints<T>(0)) {}
  LANEWISE_INLINE PivotSearch(Pack<T> entry, Ints<T> row, bool pivoting)
      : best_(pivoting ? pivot_rank(entry) : ints<T>(std::numeric_limits<Int<T>>::max())),
        row_(row) {}

  /// Returns the lanes in which the entry is the best so far.
  LANEWISE_INLINE Mask<T> see(Pack<T> entry, Ints<T> row) {
    const Ints<T> rank = pivot_rank(entry);
    const Mask<T> better = greater<T>(rank, best_);
    best_ = larger_ints<T>(best_, rank);
    row_ = select_ints<T>(better, row, row_);
    return better;
  }

  [[nodiscard]] LANEWISE_INLINE Ints<T> row() const { return row_; }

 private:
  Ints<T> best_, row_;
};

/// How a substitution divides by its triangle's diagonal.
template <class T>
struct Diagonal {
  bool unit = false;
  /// Of entry i, at [i * step]. Null divides directly, which is allowed for one column only.
  const Reciprocal<T>* reciprocals = nullptr;
  Index step = 1;

  /// For the same triangle from row i on, read forwards or backwards.
  [[nodiscard]] LANEWISE_INLINE Diagonal from(Index i, Index direction = 1) const {
    return {unit, reciprocals == nullptr ? nullptr : reciprocals + i * step, step * direction};
  }
};

/// Forward substitution for kRows rows of x from row `first` on, given the rows before them.
/// Backward substitution is the same on cursors that run backwards.
template <class T, int kRows, int kCols, class Left, class Right>
LANEWISE_INLINE void substitute_block(Left lower, Diagonal<T> diagonal, Right x, Index first) {
  Registers<T, kRows, kCols> block;
  block.load(x.from(first, 0));
  block.template accumulate<-1>(lower.from(first, 0), x, first);
  const Left corner = lower.from(first, first);
  repeat(Fixed<kRows>(), [&](int k) LANEWISE_LAMBDA {
    Pack<T>(&row)[kCols] = block.at[k];
    if (!diagonal.unit) {
      if (kCols == 1 && diagonal.reciprocals == nullptr) {
        row[0] = divide(row[0], corner.load(k, k));
      } else {
        const Reciprocal<T> reciprocal = diagonal.reciprocals[(first + k) * diagonal.step];
        LANEWISE_UNROLL
        for (int j = 0; j < kCols; ++j) row[j] = divide(row[j], reciprocal);
      }
    }
    LANEWISE_UNROLL
    for (int i = k + 1; i < kRows; ++i) {
      const Pack<T> multiplier = corner.load(i, k);
      LANEWISE_UNROLL
      for (int j = 0; j < kCols; ++j)
        block.at[i][j] = sub_product(block.at[i][j], multiplier, row[j]);
    }
  });
  block.store(x.from(first, 0));
}

LANEWISE_END_SMALL
