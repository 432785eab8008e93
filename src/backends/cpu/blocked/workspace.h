// One matrix in scratch: row-major, with rows padded to whole vectors, and the real and imaginary
// parts of each row apart. That is all the packing that the micro-kernel needs.
#pragma once

#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/loops.h"
#include "backends/cpu/simd/pack.h"
#include "small/microkernel.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// A cursor that broadcasts single entries, over a workspace or the user's own memory.
template <class T>
struct Scalars {
  const RealOf<T>* data;
  Index row_stride, col_stride;
  Index imag;  ///< from an entry's real part to its imaginary part

  /// Conjugation is left to the caller.
  static Scalars of(const Strided<const T>& a) {
    constexpr Index kParts = kIsComplex<T> ? 2 : 1;
    return {reinterpret_cast<const RealOf<T>*>(a.data), kParts * a.row_stride,
            kParts * a.col_stride, 1};
  }

  [[nodiscard]] HWY_INLINE T operator()(Index i, Index j) const {
    const RealOf<T>* entry = from(i, j).data;
    if constexpr (kIsComplex<T>) {
      return {entry[0], entry[imag]};
    } else {
      return *entry;
    }
  }
  [[nodiscard]] HWY_INLINE Pack<T> load(Index i, Index j) const { return splat((*this)(i, j)); }
  [[nodiscard]] HWY_INLINE Scalars from(Index i, Index j) const {
    return {data + i * row_stride + j * col_stride, row_stride, col_stride, imag};
  }
  [[nodiscard]] HWY_INLINE Scalars transposed() const {
    return {data, col_stride, row_stride, imag};
  }
  /// As `Tile::turned`.
  [[nodiscard]] HWY_INLINE Scalars turned(Index n) const {
    return {from(n - 1, n - 1).data, -row_stride, -col_stride, imag};
  }
};

/// A cursor over a workspace whose column j is the j-th vector of each row.
template <class T>
struct Rows {
  RealOf<T>* data;
  Index stride, imag;

  [[nodiscard]] HWY_INLINE Pack<T> load(Index i, Index j) const {
    const RealOf<T>* entry = from(i, j).data;
    if constexpr (kIsComplex<T>) {
      return {hn::Load(Tag<T>(), entry), hn::Load(Tag<T>(), entry + imag)};
    } else {
      return {hn::Load(Tag<T>(), entry)};
    }
  }
  HWY_INLINE void store(Index i, Index j, Pack<T> value) const {
    hn::Store(value.re, Tag<T>(), from(i, j).data);
    if constexpr (kIsComplex<T>) hn::Store(value.im, Tag<T>(), from(i, j).data + imag);
  }
  [[nodiscard]] HWY_INLINE Rows from(Index i, Index j) const {
    return {data + i * stride + j * kLanes<T>, stride, imag};
  }
  [[nodiscard]] HWY_INLINE Rows upside_down(Index n) const {
    return {from(n - 1, 0).data, -stride, imag};
  }
  [[nodiscard]] HWY_INLINE Scalars<T> scalars() const { return {data, stride, 1, imag}; }
  /// One entry, whose column j is counted as for `scalars`.
  HWY_INLINE void set(Index i, Index j, T value) const {
    data[i * stride + j] = std::real(value);
    if constexpr (kIsComplex<T>) data[i * stride + j + imag] = value.imag();
  }

  HWY_INLINE void clear(Index rows, Index vectors) const {
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < vectors; ++j) store(i, j, splat(T{0}));
    }
  }
  HWY_INLINE void set_identity(Index rows, Index vectors) const {
    clear(rows, vectors);
    for (Index i = 0; i < rows; ++i) set(i, i, 1);
  }
  HWY_INLINE void swap(Index i, Index other, Index vectors) const {
    const Rows first = from(i, 0);
    const Rows second = from(other, 0);
    for (Index j = 0; j < vectors; ++j) {
      const Pack<T> held = first.load(0, j);
      first.store(0, j, second.load(0, j));
      second.store(0, j, held);
    }
  }
};

template <class T>
constexpr Index vectors_for(Index cols) {
  return divide_up(cols, kLanes<T>);
}

/// The columns that a row's j-th vector holds.
template <class T>
HWY_INLINE Ints<T> columns_of(Index j) {
  return hn::Add(hn::Iota(IntTag<T>(), 0), ints<T>(j * kLanes<T>));
}

/// A row's j-th vector, with zeros from column `end` on.
template <class T>
HWY_INLINE Pack<T> before_column(Index end, Index j, Pack<T> x) {
  return select(greater<T>(ints<T>(end), columns_of<T>(j)), x, splat(T{0}));
}

template <class T>
class Workspace {
  using Real = RealOf<T>;

 public:
  Workspace(Index rows, Index cols)
      : rows_(rows),
        width_(round_up(cols, kLanes<T>)),
        stride_(padded_stride<Real>(kIsComplex<T> ? 2 * width_ : width_)),
        data_(rows * stride_) {}

  /// Cursors at an entry. `j` is a multiple of the vector length for `rows`.
  [[nodiscard]] Rows<T> rows(Index i = 0, Index j = 0) const {
    return {&data_[i * stride_ + j], stride_, width_};
  }
  [[nodiscard]] Scalars<T> scalars(Index i = 0, Index j = 0) const {
    return {&data_[i * stride_ + j], stride_, 1, width_};
  }
  /// The real (0) or imaginary (1) parts of a block.
  [[nodiscard]] Strided<Real> plane(int part, Index i, Index j, Index height, Index width) const {
    return Strided<Real>::row_major(&data_[i * stride_ + j + part * width_], height, width,
                                    stride_);
  }

  /// Zeroes the vector that holds the last of `cols` columns. Call it before loading: it keeps
  /// stray subnormals, which are slow, out of the spare lanes.
  void clear_padding(Index cols) const;
  void load(const Strided<const T>& from, Index i = 0, Index j = 0) const;
  void store(const Strided<T>& to, Index i = 0, Index j = 0) const;
  /// Loads the transpose of a block of another workspace, and clears the padding.
  void load_transposed(const Workspace& from, Index i, Index j, Index height, Index width) const;
  void conjugate(Index cols) const;

 private:
  Index rows_, width_, stride_;
  Scratch<Real> data_;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
