#include "backends/cpu/lanes/panels.h"

#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/strip.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
#if HWY_TARGET != HWY_SCALAR
namespace {

/// Only the first panel is narrower, so that the rest of each row is whole blocks.
constexpr int kPanel = 4;

/// The rows of a panel, in their present order. Before its entries a row has its place: the offset
/// at which each lane keeps the whole of it, in the bits of a real.
template <class T>
struct Panel {
  static constexpr int kStride = kPanel + 1;
  Pack<T>* data;

  [[nodiscard]] HWY_INLINE Tile<T> places() const { return {data, kStride}; }
  /// The last `width` columns.
  [[nodiscard]] HWY_INLINE Tile<T> last(int width) const {
    return {data + kStride - width, kStride};
  }
  [[nodiscard]] HWY_INLINE Panel from(int i) const { return {data + Index{i} * kStride}; }
  [[nodiscard]] HWY_INLINE Index place(int i, int lane) const {
    return std::bit_cast<Int<T>>(get_lane(places()(i, 0), lane));
  }
  /// A function from a lane to its row i, from the column where `work` points.
  HWY_INLINE auto row(int i, T* work) const {
    return [*this, i, work](int lane) LANEWISE_LAMBDA { return work + place(i, lane); };
  }
};

/// Follows each lane's pivot. `index` counts the rows that go by.
template <class T>
struct Candidate {
  HWY_INLINE Candidate(Pack<T> entry, Ints<T> first)
      : search(entry, first, true), value(entry), index(first) {}

  HWY_INLINE void see(Pack<T> entry) {
    index = hn::Add(index, ints<T>(1));
    value = select(search.see(entry, index), entry, value);
  }

  PivotSearch<T> search;
  Pack<T> value;
  Ints<T> index;
};

/// Factors kWidth columns of m rows, of which the first is row `first` of its matrix. A step swaps
/// and divides in one pass and updates in another, so that little waits for the quotients.
template <int kWidth, class T>
HWY_INLINE void factor_panel(Panel<T> panel, int m, int first, Ints<T>* pivots, Prefetcher& ahead) {
  const Tile<T> a = panel.last(kWidth);
  Ints<T> diagonal = ints<T>(first);
  Candidate<T> pivot(a(0, 0), diagonal);
  for (int i = 1; i < m; ++i) pivot.see(a(i, 0));
  repeat(Fixed<kWidth>(), [&](int k) LANEWISE_LAMBDA {
    ahead.step();
    const Ints<T> row = pivots[k] = pivot.search.row();
    const Pack<T> divisor = nonzero(pivot.value);
    const auto entry = [&](int i, int j) LANEWISE_LAMBDA -> Pack<T>& {
      return j < kWidth ? a(i, j) : panel.places()(i, 0);
    };
    Registers<T, 1, kWidth + 1> top;
    top.for_each([&](int, int j, Pack<T>& held) LANEWISE_LAMBDA { held = entry(k, j); });
    auto u = top;
    u.at[0][k] = pivot.value;
    Ints<T> index = diagonal;
    for (int i = k + 1; i < m; ++i) {
      const Mask<T> chosen = equal<T>(row, index = hn::Add(index, ints<T>(1)));
      a(i, k) = divide(select(chosen, top.at[0][k], a(i, k)), divisor);
      u.for_each([&](int, int j, Pack<T>& gathered) LANEWISE_LAMBDA {
        if (j == k) return;
        gathered = select(chosen, entry(i, j), gathered);
        entry(i, j) = select(chosen, top.at[0][j], entry(i, j));
      });
    }
    u.for_each([&](int, int j, Pack<T> gathered) LANEWISE_LAMBDA { entry(k, j) = gathered; });
    if (k + 1 == kWidth) return;
    const auto update = [&](int i) LANEWISE_LAMBDA {
      const Pack<T> l = a(i, k);
      for (int j = k + 1; j < kWidth; ++j) a(i, j) = sub_product(a(i, j), l, u.at[0][j]);
      return a(i, k + 1);
    };
    pivot = {update(k + 1), diagonal = hn::Add(diagonal, ints<T>(1))};
    for (int i = k + 2; i < m; ++i) pivot.see(update(i));
  });
}

/// Takes a column through the swaps and eliminations of a factored panel.
template <int kWidth, class T>
HWY_INLINE void carry(Tile<T> l, int m, int first, const Ints<T>* pivots, Pack<T>* column) {
  Pack<T> top[kWidth];
  Ints<T> index = ints<T>(first);
  const auto swapped = [&](int i, int steps) LANEWISE_LAMBDA {
    Pack<T> entry = column[i];
    LANEWISE_UNROLL
    for (int k = 0; k < steps; ++k) {
      const Mask<T> chosen = equal<T>(pivots[k], index);
      entry = select(chosen, std::exchange(top[k], select(chosen, entry, top[k])), entry);
    }
    index = hn::Add(index, ints<T>(1));
    return entry;
  };
  const auto eliminated = [&](Pack<T> entry, int i, int steps) LANEWISE_LAMBDA {
    LANEWISE_UNROLL
    for (int k = 0; k < steps; ++k) entry = sub_product(entry, l(i, k), top[k]);
    return entry;
  };
  repeat(Fixed<kWidth>(), [&](int k) LANEWISE_LAMBDA { top[k] = swapped(k, k); });
  for (int i = kWidth; i < m; ++i) column[i] = swapped(i, kWidth);
  repeat(Fixed<kWidth>(),
         [&](int k) LANEWISE_LAMBDA { column[k] = top[k] = eliminated(top[k], k, k); });
  for (int i = kWidth; i < m; ++i) column[i] = eliminated(column[i], i, kWidth);
}

/// Brings a strip of each matrix up to date with a factored panel. Its rows of u stay in registers.
template <int kWidth, int kCols, class D, class T>
HWY_INLINE void update_strip(Panel<T> panel, int m, int lanes, T* work, Index width) {
  using Row = Registers<T, 1, kCols, Piece<D>>;
  for (int lane = 0; lane < lanes; ++lane) {
    Row u[kWidth];
    const auto update = [&](int i, int steps) LANEWISE_LAMBDA {
      const Strip<D, kCols, T> strip{work + panel.place(i, lane), 0,
                                     width - Index{hn::MaxLanes(D())}};
      Row row;
      row.load(strip);
      LANEWISE_UNROLL
      for (int k = 0; k < steps; ++k) {
        const Piece<D> l{hn::Set(D(), get_lane(panel.last(kWidth)(i, k), lane))};
        row.for_each([&](int, int j, Piece<D>& entry)
                         LANEWISE_LAMBDA { entry = sub_product(entry, l, u[k].at[0][j]); });
      }
      if (steps > 0) row.store(strip);
      return row;
    };
    repeat(Fixed<kWidth>(), [&](int k) LANEWISE_LAMBDA { u[k] = update(k, k); });
    for (int i = kWidth; i < m; i += 2) {
      update(i, kWidth);
      update(i + 1, kWidth);
    }
  }
}

/// Copies n x n matrices, whose rows begin at from(lane, i) and to(lane, i).
template <class T, class From, class To>
HWY_INLINE void copy_rows(int n, int lanes, From from, To to) {
  for_strips<4>(Tag<T>(), n, [&]<class D>(D, auto cols, Index left, Index width) LANEWISE_LAMBDA {
    const Index last = width - Index{hn::MaxLanes(D())};
    for (int lane = 0; lane < lanes; ++lane) {
      for (int i = 0; i < n; ++i) {
        Registers<T, 1, cols, Piece<D>> row;
        row.load(Strip<D, cols, const T>{from(lane, i) + left, 0, last});
        row.store(Strip<D, cols, T>{to(lane, i) + left, 0, last});
      }
    }
  });
}

}  // namespace

template <class T>
PanelLu<T>::PanelLu(int n)
    : n_(n),
      row_stride_(padded_stride<T>(round_up(n, kPanel))),
      matrix_stride_(padded_stride<T>(n * row_stride_)),
      scratch_(kLanes<T> * matrix_stride_),
      work_(scratch_.data() + round_up(n, kPanel) - n),
      panel_(Index{n} * Panel<T>::kStride) {}

template <class T>
template <int kWidth>
HWY_NOINLINE void PanelLu<T>::advance(int k, Pivots<T>& pivots, const LuOptions<T>& options) {
  const Panel<T> panel = Panel<T>{panel_.data()}.from(k);
  const Tile<T> block = panel.last(kPanel);
  const int m = n_ - k;
  const int lanes = lanes_;
  T* const left = work_ + k + kWidth - kPanel;
  for (int i = 0; i < m; ++i) load_line(panel.row(i, left), kPanel, &block(i, 0), 1);
  if (kWidth == kPanel && m <= kSteppedRows<T>) {
    eliminate_few_rows(block, m, kPanel, 1, k, pivots.at + k,
                       {.rhs = options.rhs, .ahead = options.ahead});
  } else {
    factor_panel<kWidth>(panel, m, k, pivots.at + k, *options.ahead);
    if (options.rhs != nullptr)
      carry<kWidth>(panel.last(kWidth), m, k, pivots.at + k, options.rhs + k);
  }
  for (int i = 0, end = options.lower ? m : kWidth; i < end; ++i)
    store_line(&block(i, 0), 1, kPanel, panel.row(i, left));
  for_strips<3>(Tag<T>(), m - kWidth,
                [&]<class D>(D, auto cols, Index start, Index width) LANEWISE_LAMBDA {
                  update_strip<kWidth, cols, D>(panel, m, lanes, left + kPanel + start, width);
                });
}

template <class T>
void PanelLu<T>::factor(const Strided<const T>& a, Group group, Pivots<T>& pivots,
                        const LuOptions<T>& options) {
  lanes_ = group.count;
  const Strided<const T> from = a.from(group.first);
  const Strided<T> to{work_, n_, n_, row_stride_, 1, matrix_stride_};
  if (from.col_stride == 1) {
    copy_rows<T>(
        n_, lanes_,
        [from](int lane, int i)
            LANEWISE_LAMBDA { return from.from(lane).data + i * from.row_stride; },
        [to](int lane, int i) LANEWISE_LAMBDA { return &to.from(lane)(i, 0); });
  } else {
    copy_matrices(from, to, lanes_);
  }
  HWY_ALIGN Int<T> starts[kLanes<T>];  // spare lanes share the last matrix's rows
  for (int lane = 0; lane < kLanes<T>; ++lane)
    starts[lane] = static_cast<Int<T>>(std::min(lane, group.count - 1) * to.batch_stride);
  const Tile<T> places = Panel<T>{panel_.data()}.places();
  Ints<T> place = hn::Load(IntTag<T>(), starts);
  for (int i = 0; i < to.rows; ++i, place = hn::Add(place, ints<T>(to.row_stride)))
    places(i, 0) = {hn::BitCast(Tag<T>(), place)};

  const int first = (n_ - 1) % kPanel + 1;
  with_fixed<1, kPanel>(
      first, [&](auto width) LANEWISE_LAMBDA { this->advance<width>(0, pivots, options); });
  for (int k = first; k < n_; k += kPanel) advance<kPanel>(k, pivots, options);
}

template <class T>
void PanelLu<T>::store(const Strided<T>& lu, Group group) const {
  copy_rows<T>(
      n_, lanes_,
      [work = work_, panel = Panel<T>{panel_.data()}](int lane, int i)
          LANEWISE_LAMBDA { return work + panel.place(i, lane); },
      [to = lu.from(group.first)](int lane, int i)
          LANEWISE_LAMBDA { return &to.from(lane)(i, 0); });
}

template <class T>
void PanelLu<T>::fill(Tile<T> tile, bool lower) const {
  const Panel<T> panel{panel_.data()};
  for (int i = 0, n = n_; i < n; ++i) {
    const int left = lower ? 0 : std::min(i, n - kBlockEntries<T>);
    const T* rows[kLanes<T>];
    for (int lane = 0; lane < kLanes<T>; ++lane) rows[lane] = work_ + left + panel.place(i, lane);
    load_line([&](int lane) LANEWISE_LAMBDA { return rows[lane]; }, n - left, &tile(i, left), 1);
  }
}

template class PanelLu<float>;
template class PanelLu<double>;

#endif
}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
