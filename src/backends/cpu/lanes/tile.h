// Moves tiles from and to the user's memory.
#pragma once

#include <cstring>
#include <optional>

#include "backends/cpu/lanes/prefetch.h"
#include "backends/cpu/simd/transpose.h"
#include "small/tile.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class T>
HWY_INLINE void set_lane(Pack<T>& pack, int lane, T value) {
  auto* reals = reinterpret_cast<RealOf<T>*>(&pack) + lane;
  const RealOf<T> parts[] = {std::real(value), std::imag(value)};
  std::memcpy(reals, &parts[0], sizeof parts[0]);
  if constexpr (kIsComplex<T>) std::memcpy(reals + kLanes<T>, &parts[1], sizeof parts[1]);
}

template <class T>
HWY_INLINE T get_lane(const Pack<T>& pack, int lane) {
  const auto* reals = reinterpret_cast<const RealOf<T>*>(&pack) + lane;
  RealOf<T> parts[2];
  std::memcpy(&parts[0], reals, sizeof parts[0]);
  if constexpr (kIsComplex<T>) {
    std::memcpy(&parts[1], reals + kLanes<T>, sizeof parts[1]);
    return {parts[0], parts[1]};
  } else {
    return parts[0];
  }
}

/// The entries in a block, or 0 if one does not fit.
template <class T>
inline constexpr int kBlockEntries = kBlock<RealOf<T>> / (kIsComplex<T> ? 2 : 1);

/// The entries in the longest pieces that are moved. Loads take half vectors, which they join for
/// free. Wide stores take whole cache lines, or at a stride of 4 KiB the lanes evict each other.
template <class T>
inline constexpr int kLoadedPiece = kLanes<T> / 2 / (kIsComplex<T> ? 2 : 1);
template <class T>
inline constexpr int kStoredPiece = kLoadedPiece<T> * (kWide ? 2 : 1);

/// Loads `length` >= kBlockEntries consecutive entries from address(lane) into packs `step` apart.
template <class T, class Address>
HWY_INLINE void load_line(const Address& address, int length, Pack<T>* packs, Index step) {
  const auto load_piece = [&]<int kEntries>(int start, Fixed<kEntries>) LANEWISE_LAMBDA {
    Vec<T> v[kEntries * (kIsComplex<T> ? 2 : 1)];
    const auto piece = [&](int lane) LANEWISE_LAMBDA {
      return reinterpret_cast<const RealOf<T>*>(address(lane) + start);
    };
    load_transposed(Tag<T>(), piece, v);
    LANEWISE_UNROLL
    for (int e = 0; e < kEntries; ++e) {
      if constexpr (kIsComplex<T>) {
        packs[(start + e) * step] = {v[2 * e], v[2 * e + 1]};
      } else {
        packs[(start + e) * step] = {v[e]};
      }
    }
  };
  for_pieces<kLoadedPiece<T>, kBlockEntries<T>>(0, length, load_piece);
}

template <class T, class Address>
HWY_INLINE void store_line(const Pack<T>* packs, Index step, int length, const Address& address) {
  const auto store_piece = [&]<int kEntries>(int start, Fixed<kEntries>) LANEWISE_LAMBDA {
    Vec<T> v[kEntries * (kIsComplex<T> ? 2 : 1)];
    LANEWISE_UNROLL
    for (int e = 0; e < kEntries; ++e) {
      v[kIsComplex<T> ? 2 * e : e] = packs[(start + e) * step].re;
      if constexpr (kIsComplex<T>) v[2 * e + 1] = packs[(start + e) * step].im;
    }
    store_transposed(v, Tag<T>(), [&](int lane) LANEWISE_LAMBDA {
      return reinterpret_cast<RealOf<T>*>(address(lane) + start);
    });
  };
  for_pieces<kStoredPiece<T>, kBlockEntries<T>>(0, length, store_piece);
}

/// Loads a whole tile of matrices of kSize entries each that lie end to end.
template <int kSize, class T>
HWY_INLINE void load_dense(const T* from, Pack<T>* packs) {
  if constexpr (kSize >= kBlockEntries<T> && kSize > 1) {
    load_line([&](int lane) LANEWISE_LAMBDA { return from + lane * kSize; }, kSize, packs, 1);
  } else if constexpr (kIsComplex<T>) {
    hn::LoadInterleaved2(Tag<T>(), reinterpret_cast<const RealOf<T>*>(from), packs->re, packs->im);
  } else if constexpr (kSize == 1) {
    packs->re = hn::LoadU(Tag<T>(), from);
  } else if constexpr (kSize == 2) {
    hn::LoadInterleaved2(Tag<T>(), from, packs[0].re, packs[1].re);
  } else {
    hn::LoadInterleaved3(Tag<T>(), from, packs[0].re, packs[1].re, packs[2].re);
  }
}

template <int kSize, class T>
HWY_INLINE void store_dense(const Pack<T>* packs, T* to) {
  if constexpr (kSize >= kBlockEntries<T> && kSize > 1) {
    store_line(packs, 1, kSize, [&](int lane) LANEWISE_LAMBDA { return to + lane * kSize; });
  } else if constexpr (kIsComplex<T>) {
    hn::StoreInterleaved2(packs->re, packs->im, Tag<T>(), reinterpret_cast<RealOf<T>*>(to));
  } else if constexpr (kSize == 1) {
    hn::StoreU(packs->re, Tag<T>(), to);
  } else if constexpr (kSize == 2) {
    hn::StoreInterleaved2(packs[0].re, packs[1].re, Tag<T>(), to);
  } else {
    hn::StoreInterleaved3(packs[0].re, packs[1].re, packs[2].re, Tag<T>(), to);
  }
}

/// Any layout. Entries outside `only`, a triangle of a square matrix, may be left out.
template <class T>
void load_tile(const Strided<const T>& from, Group group, Tile<T> tile,
               std::optional<Triangle> only);

template <class T>
void store_tile(Tile<T> tile, const Strided<T>& to, Group group);

/// Who fetches the matrices to come. A tile in registers always does so itself.
enum class Fetching : std::uint8_t { by_tile, by_prefetcher };

/// Owns a tile: in scratch, or for fixed sizes wherever the compiler likes, which is registers.
template <class T, class Rows = int, class Cols = int>
class LaneMatrix {
 public:
  LaneMatrix(Rows rows, Cols cols, Fetching fetching = Fetching::by_tile)
      : fetching_(fetching), stride_(padded(cols)), packs_(int{rows} * stride_) {}

  [[nodiscard]] HWY_INLINE Tile<T> tile() const { return {packs_.data(), stride_}; }
  [[nodiscard]] HWY_INLINE Grid<T> grid() const { return Grid<T>::of(tile()); }

  HWY_INLINE void load(const Strided<const T>& from, Group group,
                       std::optional<Triangle> only = {}) {
    load_tile(from, group, tile(), only);
    if (fetching_ == Fetching::by_tile) prefetch_beyond(from, group);
  }
  HWY_INLINE void store(const Strided<T>& to, Group group) const {
    store_tile(tile(), to, group);
    if (fetching_ == Fetching::by_tile) prefetch_beyond(to, group);
  }

 private:
  /// A stride with a large power of two in it would map a column to a few cache sets.
  static Index padded(int cols) {
    constexpr int kLongestUnpadded = 16, kLargePower = 8, kPadding = 2;
    return cols > kLongestUnpadded && cols % kLargePower == 0 ? cols + kPadding : cols;
  }

  Fetching fetching_;
  Index stride_;
  Scratch<Pack<T>> packs_;
};

template <class T, int kRows, int kCols>
class LaneMatrix<T, Fixed<kRows>, Fixed<kCols>> {
  static constexpr int kSize = kRows * kCols;

 public:
  HWY_INLINE LaneMatrix(Fixed<kRows> /*rows*/, Fixed<kCols> /*cols*/, Fetching /*fetching*/ = {}) {
    set_zero(packs_);
  }

  [[nodiscard]] HWY_INLINE Tile<T> tile() { return {packs_, kCols}; }
  [[nodiscard]] HWY_INLINE Grid<T> grid() { return Grid<T>::of(tile()); }

  // The general routines get a buffer of their own: an address that escaped would pin `packs_`.
  HWY_INLINE void load(const Strided<const T>& from, Group group, std::optional<Triangle> = {}) {
    if (HWY_LIKELY(is_dense(from, group) && !(kIsComplex<T> && from.conjugated))) {
      load_dense<kSize>(from.data + group.first * kSize, packs_);
      prefetch_beyond(from.data + group.first * kSize, sizeof packs_);
    } else {
      Pack<T> buffer[kSize];
      load_tile(from, group, Tile<T>{buffer, kCols}, {});
      repeat(Fixed<kSize>(), [&](int e) LANEWISE_LAMBDA { packs_[e] = buffer[e]; });
    }
  }

  HWY_INLINE void store(const Strided<T>& to, Group group) const {
    if (HWY_LIKELY(is_dense(to, group))) {
      store_dense<kSize>(packs_, to.data + group.first * kSize);
      prefetch_beyond(to.data + group.first * kSize, sizeof packs_);
    } else {
      Pack<T> buffer[kSize];
      repeat(Fixed<kSize>(), [&](int e) LANEWISE_LAMBDA { buffer[e] = packs_[e]; });
      store_tile(Tile<T>{buffer, kCols}, to, group);
    }
  }

 private:
  template <class Element>
  HWY_INLINE static bool is_dense(const Strided<Element>& run, Group group) {
    return group.count == kLanes<T> && run.batch_stride == kSize &&
           (kRows == 1 || run.row_stride == kCols) && (kCols == 1 || run.col_stride == 1);
  }

  Pack<T> packs_[kSize];
};

template <class T>
HWY_INLINE void store_scalars(Pack<T> values, const Strided<T>& to, Group group) {
  LaneMatrix<T, Fixed<1>, Fixed<1>> scalars({}, {});
  scalars.tile()(0, 0) = values;
  scalars.store(to, group);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
