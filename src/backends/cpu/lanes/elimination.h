// Unblocked LU of a tile with many rows, each lane with its own pivots.
//
// A step is one pass over the rows below the pivot, and neither the search nor the row swap has a
// pass of its own. As each row is updated it is ranked for the next step, and kept in registers if
// it is its lane's best so far. The row that the winner displaces is set aside, and blended into
// the winner's old place as the next step goes by.
#pragma once

#include "backends/cpu/lanes/steps.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// The columns in one pass. Each holds three packs in registers.
template <class T>
inline constexpr int kPassCols = (kRegisters > 16 ? 8 : 4) / (kIsComplex<T> ? 2 : 1);

/// The first pass of a step also holds the search for a pivot, which must not spill.
template <class T>
inline constexpr int kLeadCols = kPassCols<T> > 4 ? 6 : kPassCols<T>;

/// Between steps, row k of the tile holds the pivot row, `displaced_` what row k held before, and
/// the pivot's old row is stale.
template <class T>
class Elimination {
 public:
  HWY_INLINE Elimination(Tile<T> a, int m, int n, LuOptions<T> options, Pack<T>* displaced,
                         Mask<T>* chosen, Mask<T>* better)
      : a_(a),
        m_(m),
        n_(n),
        options_(options),
        displaced_(displaced),
        chosen_(chosen),
        better_(better) {}

  /// Finds the first pivot row.
  HWY_INLINE void begin() {
    Ints<T> index = ints<T>(0);
    PivotSearch<T> search(a_(0, 0), index, options_.pivoting);
    for (int i = 1; i < m_; ++i) better_[i] = search.see(a_(i, 0), index = next(index));
    row_ = search.row();
    for_last_columns(n_, [&](Tile<T> c, Pack<T>* displaced, auto width) LANEWISE_LAMBDA {
      Registers<T, 1, width> best;
      best.load(c);
      best.store(Tile<T>{displaced, 0});
      for (int i = 1; i < m_; ++i) {
        best.for_each([&](int, int j, Pack<T>& entry)
                          LANEWISE_LAMBDA { entry = select(better_[i], c(i, j), entry); });
      }
      best.store(c);
    });
  }

  /// Returns the row that each lane swapped with row k.
  HWY_INLINE Ints<T> step(int k) {
    if (options_.ahead != nullptr) options_.ahead->step();
    const Ints<T> row = row_;
    if (k + 1 == m_) return row;
    for_last_columns(lead(k), [&](Tile<T> c, Pack<T>* displaced, auto cols) LANEWISE_LAMBDA {
      pass<cols>(
          k, c, displaced, [&](int i) LANEWISE_LAMBDA { return Multiplier{a_(i, k), chosen_[i]}; },
          [](Pack<T>) LANEWISE_LAMBDA {},
          [&](int i, Pack<T>) LANEWISE_LAMBDA { return better_[i]; });
    });
    if (options_.lower && options_.pivoting) swap_behind(k);
    return row;
  }

 private:
  struct Multiplier {
    Pack<T> value;
    Mask<T> chosen;  ///< the lanes whose pivot came from this row
  };

  HWY_INLINE static Ints<T> next(Ints<T> index) { return hn::Add(index, ints<T>(1)); }

  /// Calls body(columns, their displaced entries, width) on the last `count` columns, and on `rhs`.
  template <class Body>
  HWY_INLINE void for_last_columns(int count, Body body) {
    for_blocks<kPassCols<T>>(count, [&, first = n_ - count](int j, auto width) LANEWISE_LAMBDA {
      body(a_.from(0, first + j), displaced_ + first + j, width);
    });
    if (options_.rhs != nullptr) body(Tile<T>{options_.rhs, 1}, displaced_ + n_, Fixed<1>());
  }

  /// A function that makes the multipliers of rows k + 1, k + 2, ..., and counts them in `index`.
  HWY_INLINE auto multipliers(int k, Ints<T>& index) {
    const Divisor<T> divisor(nonzero(a_(k, k)));
    return [this, k, divisor, &index, row = row_, top = displaced_[k]](int i) LANEWISE_LAMBDA {
      const Mask<T> chosen = chosen_[i] = equal<T>(row, index = next(index));
      return Multiplier{a_(i, k) = divisor.divide(select(chosen, top, a_(i, k))), chosen};
    };
  }

  /// The first pass of a step, which also makes the multipliers and finds the next pivot. Returns
  /// how many of the columns after column k it leaves.
  HWY_INLINE int lead(int k) {
    const int after = n_ - k - 1;
    const int width = std::min(after, kLeadCols<T>);
    const auto body = [&](auto cols) LANEWISE_LAMBDA { lead_pass<cols>(k); };
    if (!with_fixed<1, kLeadCols<T>>(width, body)) lead_last(k);
    return after - width;
  }

  template <int kWidth>
  HWY_INLINE void lead_pass(int k) {
    Ints<T> index = ints<T>(k);
    PivotSearch<T> search;
    pass<kWidth>(
        k, a_.from(0, k + 1), displaced_ + k + 1, multipliers(k, index),
        [&](Pack<T> entry) LANEWISE_LAMBDA { search = {entry, index, options_.pivoting}; },
        [&](int i, Pack<T> entry)
            LANEWISE_LAMBDA { return better_[i] = search.see(entry, index); });
    row_ = search.row();
  }

  /// The last column of a tall matrix, after which no row of `rhs` is to move.
  HWY_INLINE void lead_last(int k) {
    Ints<T> index = ints<T>(k);
    const auto multiplier_of = multipliers(k, index);
    for (int i = k + 1; i < m_; ++i) {
      multiplier_of(i);
      better_[i] = hn::FirstN(Tag<T>(), 0);
    }
  }

  /// Updates kWidth columns. `start` and `is_better` see each row's first entry.
  template <int kWidth, class MultiplierOf, class Start, class IsBetter>
  HWY_INLINE void pass(int k, Tile<T> c, Pack<T>* displaced, MultiplierOf multiplier_of,
                       Start start, IsBetter is_better) {
    Registers<T, 1, kWidth> u;
    Registers<T, 1, kWidth> top;
    Registers<T, 1, kWidth> best;
    u.load(c.from(k, 0));
    top.load(Tile<T>{displaced, 0});
    const auto updated = [&](const Multiplier& l, int i, int j) LANEWISE_LAMBDA {
      return sub_product(select(l.chosen, top.at[0][j], c(i, j)), l.value, u.at[0][j]);
    };
    const Multiplier first = multiplier_of(k + 1);
    best.for_each([&](int, int j, Pack<T>& entry)
                      LANEWISE_LAMBDA { displaced[j] = entry = updated(first, k + 1, j); });
    start(best.at[0][0]);
    for (int i = k + 2; i < m_; ++i) {
      const Multiplier l = multiplier_of(i);
      Mask<T> better;
      best.for_each([&](int, int j, Pack<T>& kept) LANEWISE_LAMBDA {
        const Pack<T> entry = c(i, j) = updated(l, i, j);
        if (j == 0) better = is_better(i, entry);
        kept = select(better, entry, kept);
      });
    }
    best.store(c.from(k + 1, 0));
  }

  /// Makes step k's swap in the columns of l before it.
  HWY_INLINE void swap_behind(int k) {
    for_blocks<kPassCols<T>>(k, [&](int first, auto width) LANEWISE_LAMBDA {
      const Tile<T> c = a_.from(0, first);
      Registers<T, 1, width> top;
      top.load(c.from(k, 0));
      Registers<T, 1, width> gathered = top;
      for (int i = k + 1; i < m_; ++i) {
        const Mask<T> chosen = chosen_[i];
        gathered.for_each([&](int, int j, Pack<T>& value) LANEWISE_LAMBDA {
          const Pack<T> held = c(i, j);
          value = select(chosen, held, value);
          c(i, j) = select(chosen, top.at[0][j], held);
        });
      }
      gathered.store(c.from(k, 0));
    });
  }

  Tile<T> a_;
  int m_, n_;
  LuOptions<T> options_;
  Pack<T>* displaced_;
  Mask<T>* chosen_;  ///< by row: the lanes whose pivot came from there
  Mask<T>* better_;  ///< by row: the lanes in which it beat the rows before, for the next pivot
  Ints<T> row_;
};

/// Factors m x n in place. Step k swapped rows k and rows[k].
template <class T>
HWY_INLINE void eliminate(Tile<T> a, int m, int n, Ints<T>* rows, LuOptions<T> options) {
  // Outside the class, since an array with a variable index would keep all its members in memory.
  Pack<T> displaced[cutoffs::kLanes + 1];
  Mask<T> chosen[cutoffs::kLanes];
  Mask<T> better[cutoffs::kLanes];
  Elimination<T> elimination(a, m, n, options, displaced, chosen, better);
  elimination.begin();
  for (int k = 0; k < std::min(m, n); ++k) rows[k] = elimination.step(k);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
