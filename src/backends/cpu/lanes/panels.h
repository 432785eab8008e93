// LU of a group of real square matrices that moves no whole row.
//
// In lanes a row swap costs two blends and a store for each entry that it passes. So only a panel
// of four columns is in lanes at a time, where the pivots are searched for. The rest stays in rows,
// which are updated one matrix at a time, wherever they lie. Each entry takes the same operations
// in the same order as in elimination.h, so the two give the same bits.
#pragma once

#include "backends/cpu/lanes/algorithms.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class T>
class PanelLu {
 public:
  explicit PanelLu(int n);

  /// It always pivots, and needs `options.ahead`.
  void factor(const Strided<const T>& a, Group group, Pivots<T>& pivots,
              const LuOptions<T>& options);
  /// The factors, into matrices with contiguous rows.
  void store(const Strided<T>& lu, Group group) const;
  /// The factors, or u alone, into a tile.
  void fill(Tile<T> tile, bool lower) const;

 private:
  /// Takes steps k to k + kWidth - 1.
  template <int kWidth>
  void advance(int k, Pivots<T>& pivots, const LuOptions<T>& options);

  int n_, lanes_ = 0;
  Index row_stride_, matrix_stride_;
  Scratch<T> scratch_;
  T* work_;  ///< rows end at whole blocks, and the first panel reaches into the gap before them
  Scratch<Pack<T>> panel_;
};

template <class T, class Size>
inline constexpr bool kHasPanels = !kIsComplex<T> && !kIsFixed<Size> && (kLanes<T> > 1);

/// Holds a `PanelLu` if that is the faster way to factor a run.
template <class T, class Size, bool = kHasPanels<T, Size>>
struct Panels {
  HWY_INLINE explicit Panels(const Strided<const T>& /*a*/) {}

  template <class... Arguments>
  HWY_INLINE bool try_factor(const Arguments&... /*unused*/) {
    return false;
  }
};

template <class T>
struct Panels<T, int, true> {
  static constexpr int kLeastOrder = kSteppedRows<T> + 1;

  /// `a` may be absent.
  HWY_INLINE explicit Panels(const Strided<const T>& a) {
    if (a.rows == a.cols && a.rows >= kLeastOrder && (a.col_stride == 1 || a.row_stride == 1))
      lu.emplace(static_cast<int>(a.rows));
  }

  /// False leaves it to the caller to load the tile, and to factor it there.
  HWY_INLINE bool try_factor(const Strided<const T>& a, Group group, Tile<T> tile,
                             Pivots<T>& pivots, const LuOptions<T>& options) {
    if (!lu) return false;
    lu->factor(a, group, pivots, options);
    lu->fill(tile, options.lower);
    return true;
  }

  std::optional<PanelLu<T>> lu;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
