#include "backends/cpu/blocked/factor.h"
#include "backends/cpu/simd/lost_pivot.h"
#include "backends/cpu/vendor.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T>
struct Lu {
  const Workspace<T>& work;
  Index m, n;
  std::int32_t* pivots;
  bool pivoting;
  const Team& team;

  /// Factors the columns of one vector. Each row of the panel is a single pack, and the search for
  /// the next pivot rides along with the update.
  HWY_NOINLINE void leaf(Index first) const {
    const Rows<T> panel = work.rows(first, first);
    const Scalars<T> entries = work.scalars(first, first);
    const Index height = m - first;
    const Index steps = std::min<Index>(kLanes<T>, std::min(m, n) - first);
    const Ints<T> lanes = hn::Iota(IntTag<T>(), 0);
    PivotSearch<T> search;
    Ints<T> seen = ints<T>(0);
    const auto see = [&](Pack<T> row) LANEWISE_LAMBDA {
      search.see(row, seen);
      seen = hn::Add(seen, ints<T>(1));
    };
    for (Index i = 0; i < height; ++i) see(panel.load(i, 0));
    for (Index k = 0; k < steps; ++k) {
      const Index row = k + (pivoting ? Spilled<IntTag<T>>(search.row())[k] : 0);
      pivots[first + k] = static_cast<std::int32_t>(first + row + 1);
      const Reciprocal<T> pivot = reciprocal_of(nonzero(entries.load(row, k)));
      const Pack<T> u = select(greater<T>(lanes, ints<T>(k)), panel.load(row, 0), splat(T{0}));
      if (row != k) work.rows().swap(first + k, first + row, vectors_for<T>(n));
      const Mask<T> this_column = equal<T>(lanes, ints<T>(k));
      search = PivotSearch<T>();
      seen = ints<T>(0);
      for (Index i = k + 1; i < height; ++i) {
        const Pack<T> multiplier = divide(entries.load(i, k), pivot);
        const Pack<T> updated = sub_product(panel.load(i, 0), multiplier, u);
        panel.store(i, 0, select(this_column, multiplier, updated));
        see(updated);
      }
    }
  }

  /// Brings columns [middle, end) up to date with the factored columns [begin, middle).
  void update(Index begin, Index middle, Index end) const {
    const Index depth = std::min(middle, m) - begin;
    const Index vectors = vectors_for<T>(end - middle);
    const Rows<T> u = work.rows(begin, middle);
    substitute(work.scalars(begin, begin), {.unit = true}, u, depth, vectors, team);
    if (middle >= m) return;
    subtract_product(work.rows(middle, middle), work.scalars(middle, begin), u, m - middle, vectors,
                     depth, team);
  }

  void factor(Index begin, Index end) const {
    if (end - begin <= kLanes<T>) return leaf(begin);
    const Index middle = begin + split_point<T>(end - begin);
    factor(begin, middle);
    update(begin, middle, end);
    factor(middle, end);
  }
};

/// LAPACKs differ in what they make of NaN and of pivots that are zero or subnormal, so in those
/// cases this leaves the workspace as it was, and returns false.
template <class T>
bool factor_with_lapack(const Workspace<T>& work, Index m, Index n, std::int32_t* pivots) {
  const Scratch<T> scratch(m * n);
  const Strided<T> columns = Strided<T>::row_major(scratch.data(), n, m, m).transposed();
  work.store(columns);
  vendor_lu(dtype_of<T>, columns.data, m, n, pivots);
  for (Index k = 0; k < std::min(m, n); ++k) {
    const RealOf<T> size = std::abs(columns(k, k));
    if (!std::isnormal(size) || !std::isnormal(1 / size)) return false;
  }
  work.load(columns);
  return true;
}

template <class T>
HWY_INLINE bool has_suspect_pivot(const Workspace<T>& lu, Index n) {
  for (Index first = 0; first < n; first += kLanes<T>) {
    const Rows<T> strip = lu.rows(0, first);
    const Ints<T> columns = columns_of<T>(first / kLanes<T>);
    Vec<T> even = reals<T>(0), odd = even;  // two chains, which overlap
    for (Index i = 0; i < first; ++i) {
      even = add_real_product(even, strip.load(i, 0), strip.load(i, 0));
      std::swap(even, odd);
    }
    Vec<T> squares = hn::Add(even, odd);
    Mask<T> suspects = hn::FirstN(Tag<T>(), 0);
    for (Index i = first; i < std::min(n, first + kLanes<T>); ++i) {
      const Pack<T> row = strip.load(i, 0);
      suspects =
          hn::Or(suspects, hn::And(equal<T>(columns, ints<T>(i)), is_suspect(row, squares, n)));
      squares = add_real_product(squares, row, row);
    }
    if (any<T>(suspects)) return true;
  }
  return false;
}

}  // namespace

template <class T>
std::int32_t factor_lu(const Workspace<T>& work, Index m, Index n, std::int32_t* pivots,
                       bool pivoting, const Team& team) {
  if (pivoting && vendor_lu_pays(m, n, team) && factor_with_lapack(work, m, n, pivots)) return 0;
  const Lu<T> lu{work, m, n, pivots, pivoting, team};
  const Index square = std::min(n, round_up(m, kLanes<T>));
  lu.factor(0, square);
  if (square < n) lu.update(0, square, n);
  return first_zero_pivot(work.scalars(), std::min(m, n));
}

template <class T>
void zero_lost_pivot(const Strided<const T>& a, const Workspace<T>& lu,
                     const std::int32_t* pivots) {
  const Index n = a.rows;
  if (!has_suspect_pivot(lu, n)) return;
  const Index position = hn::GetLane(lost_pivot<T>(
      lu.scalars(), n, [&](Index i, Index j) LANEWISE_LAMBDA { return splat(a.value(i, j)); },
      [&](Pack<T>* y) LANEWISE_LAMBDA {
        for (Index k = 0; k < n; ++k) std::swap(y[k], y[pivots[k] - 1]);
      }));
  if (position != 0) lu.rows().set(position - 1, position - 1, 0);
}

LANEWISE_INSTANTIATE_FUNCTION(factor_lu);
LANEWISE_INSTANTIATE_FUNCTION(zero_lost_pivot);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
