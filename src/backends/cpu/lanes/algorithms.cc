#include "backends/cpu/lanes/algorithms.h"

#include <cstring>

#include "backends/cpu/lanes/elimination.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Calls body(Fixed<n>()), if the order is too large to keep in registers, but so small that loops
/// would cost as much as arithmetic. At these orders a tile has no padding.
template <class T, class Body>
HWY_INLINE bool try_unrolled(Index n, Body body) {
  return with_fixed<kUnrolledOrder<T> + 1, 2 * kUnrolledOrder<T>>(n, body);
}

/// c -= a b.
template <class T>
HWY_NOINLINE void subtract(Tile<T> c, Tile<T> a, Tile<T> b, int rows, int cols, int depth) {
  b.stride = a.stride = c.stride;  // all lie in one tile; saying so frees registers
  for_blocks<kTileCols<T>>(0, cols, [&](int j, auto width) LANEWISE_LAMBDA {
    for_blocks<kTileRows<T>>(0, rows, [&](int i, auto height) LANEWISE_LAMBDA {
      subtract_block<T, height, decltype(width)::value>(c.from(i, j), a.from(i, 0), b.from(0, j),
                                                        depth);
    });
  });
}

template <class T, bool kOverwrite>
HWY_NOINLINE void subtract_blocks(Tile<T> c, Tile<T> a, Tile<T> b, int rows, int cols, int depth) {
  for_blocks<kTileCols<T>>(0, cols, [&](int j, auto width) LANEWISE_LAMBDA {
    for_blocks<kTileRows<T>>(0, rows, [&](int i, auto height) LANEWISE_LAMBDA {
      subtract_from_block<T, height, decltype(width)::value>(c.from(i, j), a.from(i, 0),
                                                             b.from(0, j), depth, kOverwrite);
    });
  });
}

template <class T, int kStep>
HWY_NOINLINE void substitute_forward(Tile<T, kStep> lower, int n, Diagonal<T> diagonal, Tile<T> x,
                                     int cols) {
  for_blocks<kTileCols<T>>(0, cols, [&](int j, auto width) LANEWISE_LAMBDA {
    for_blocks<kTileRows<T>>(0, n, [&](int i, auto height) LANEWISE_LAMBDA {
      substitute_block<T, height, decltype(width)::value>(lower, diagonal, x.from(0, j), i);
    });
  });
}

/// Makes `count` steps' row swaps from step k on, forwards or backwards, in `cols` columns of m
/// rows.
///
/// A step visits each lane's own row, or all the rows below if those are fewer. Both are fixed
/// counts, which saves more in missed branches than visiting only the distinct rows would.
template <class T>
HWY_NOINLINE void swap_rows(Tile<T> a, int m, int cols, const Ints<T>* rows, int k, int count,
                            int direction = 1) {
  if (cols == 0) return;
  for (; count > 0; --count, k += direction) {
    const Ints<T> row = rows[k];
    if (!any<T>(greater<T>(row, ints<T>(k)))) continue;
    const auto* of_lane = reinterpret_cast<const Int<T>*>(&rows[k]);
    for_blocks<kTileCols<T>>(0, cols, [&](int j, auto width) LANEWISE_LAMBDA {
      Registers<T, 1, width> top;
      top.load(a.from(k, j));
      auto gathered = top;
      const auto visit = [&](Index i, Mask<T> mask) LANEWISE_LAMBDA {
        Pack<T>* other = &a(i, j);
        gathered.for_each([&](int, int c, Pack<T>& value) LANEWISE_LAMBDA {
          const Pack<T> held = other[c];
          value = select(mask, held, value);
          other[c] = select(mask, top.at[0][c], held);
        });
      };
      if (m - k > kLanes<T>) {
        repeat(Fixed<kLanes<T>>(), [&](int lane) LANEWISE_LAMBDA {
          Int<T> i = 0;
          std::memcpy(&i, of_lane + lane, sizeof i);
          visit(i, equal<T>(hn::Iota(IntTag<T>(), 0), ints<T>(lane)));
        });
      } else {
        Ints<T> index = ints<T>(k);
        for (int i = k + 1; i < m; ++i) visit(i, equal<T>(row, index = hn::Add(index, ints<T>(1))));
      }
      gathered.store(a.from(k, j));
    });
  }
}

/// The same for one column, entry by entry: there each blend would wait for the store before it.
template <class T>
HWY_INLINE void swap_entries(Tile<T> x, int n, const Ints<T>* rows, bool undo) {
  for (int step = 0; step < n; ++step) {
    const int k = undo ? n - 1 - step : step;
    const Spilled<IntTag<T>> others(rows[k]);
    repeat(Fixed<kLanes<T>>(), [&](int lane) LANEWISE_LAMBDA {
      Pack<T>& other = x(others[lane], 0);
      const T held = get_lane(other, lane);
      set_lane(other, lane, get_lane(x(k, 0), lane));
      set_lane(x(k, 0), lane, held);
    });
  }
}

/// Unblocked LU of columns [first, end), with no swaps outside them but those in `rhs`.
template <class T>
HWY_NOINLINE void factor_panel(Tile<T> a, int m, int first, int end, Pivots<T>& pivots,
                               LuOptions<T> options) {
  if (m - first <= kSteppedRows<T>) {
    return eliminate_few_rows(a.from(first, first), m - first, end - first, 0, first,
                              pivots.at + first, options);
  }
  if (options.rhs != nullptr) options.rhs += first;
  eliminate(a.from(first, first), m - first, end - first, pivots.at + first, options);
  for (int k = first; k < std::min(m, end); ++k)
    pivots.at[k] = hn::Add(pivots.at[k], ints<T>(first));
}

/// Brings columns [begin, end) up to date with the factored columns [first, last).
template <class T>
HWY_INLINE void update(Tile<T> a, int m, int first, int last, int begin, int end) {
  if (first == last || begin == end) return;
  substitute_forward(a.from(first, first), last - first, {.unit = true}, a.from(first, begin),
                     end - begin);
  subtract(a.from(last, begin), a.from(last, first), a.from(first, begin), m - last, end - begin,
           last - first);
}

}  // namespace

template <class T>
void subtract_product(Tile<T> c, Tile<T> a, Tile<T> b, int rows, int cols, int depth,
                      bool overwrite) {
  (overwrite ? subtract_blocks<T, true> : subtract_blocks<T, false>)(c, a, b, rows, cols, depth);
}

template <class T>
void permute_rows(const Ints<T>* rows, int n, Tile<T> x, int cols, bool undo) {
  const auto unrolled = [&](auto order)
                            LANEWISE_LAMBDA { permute_rows(rows, order, x, cols, undo); };
  if (try_unrolled<T>(n, unrolled)) return;
  if (cols == 1) return swap_entries(x, n, rows, undo);
  swap_rows(x, n, cols, rows, undo ? n - 1 : 0, n, undo ? -1 : 1);
}

template <class T>
void factor_lu(Tile<T> a, int m, int n, Pivots<T>& pivots, const LuOptions<T>& options) {
  if (m <= kSteppedRows<T>) return eliminate_few_rows(a, m, n, 0, 0, pivots.at, options);
  // Blocks of columns are right-looking, so that a solve never swaps those behind it. The panels of
  // a block are left-looking, so that each takes its updates in one pass, in registers.
  const int steps = std::min(m, n);
  const int block = options.lower ? steps : 2 * kTileCols<T>;
  for (int first = 0; first < steps; first += block) {
    const int behind = options.lower ? 0 : first;
    if (n - first <= (kWide ? cutoffs::kLaneUnblockedWide : cutoffs::kLaneUnblocked)) {
      factor_panel(a, m, first, n, pivots, options);
      return swap_rows(a, m, first - behind, pivots.at, first, steps - first);
    }
    const int last = std::min(steps, first + block);
    LuOptions<T> within = options;
    within.lower = true;
    for (int left = first; left < last; left += kTileCols<T>) {
      const int right = std::min(last, left + kTileCols<T>);
      update(a, m, first, left, left, right);
      factor_panel(a, m, left, right, pivots, within);
      swap_rows(a.from(0, behind), m, left - behind, pivots.at, left, right - left);
      swap_rows(a.from(0, right), m, n - right, pivots.at, left, right - left);
    }
    update(a, m, first, last, last, n);
  }
}

template <class T>
void factor_cholesky(Tile<T> a, int n, Prefetcher* ahead) {
  const auto unrolled = [&](auto order) LANEWISE_LAMBDA {
    factor_cholesky(Tile<T>{a.data, order}, order, ahead);
  };
  if (a.stride == n && try_unrolled<T>(n, unrolled)) return;
  for_blocks<kTileCols<T>>(0, n, [&](int first, auto width) LANEWISE_LAMBDA {
    const Tile<T> corner = a.from(first, first);
    if (first > 0) subtract(corner, a.from(first, 0), a.from(0, first), n - first, width, first);
    repeat(width, [&](int k) LANEWISE_LAMBDA {
      if (ahead != nullptr) ahead->step();
      cholesky_column(corner, n - first, k);
    });
  });
}

template <class T>
void substitute(Tile<T> a, int n, Triangle triangle, Diagonal<T> diagonal, Tile<T> x, int cols) {
  const auto unrolled = [&](auto order) LANEWISE_LAMBDA {
    substitute(Tile<T>{a.data, order}, order, triangle, diagonal, x, cols);
  };
  if (a.stride == n && try_unrolled<T>(n, unrolled)) return;
  if (triangle == Triangle::lower) return substitute_forward(a, n, diagonal, x, cols);
  substitute_forward(a.turned(n), n, diagonal.from(n - 1, -1), x.upside_down(n), cols);
}

LANEWISE_INSTANTIATE_FUNCTION(subtract_product);
LANEWISE_INSTANTIATE_FUNCTION(permute_rows);
LANEWISE_INSTANTIATE_FUNCTION(factor_lu);
LANEWISE_INSTANTIATE_FUNCTION(factor_cholesky);
LANEWISE_INSTANTIATE_FUNCTION(substitute);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
