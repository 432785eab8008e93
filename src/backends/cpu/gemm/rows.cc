// The main product kernel. It reads its operands in place, and needs no masks: the last vector of a
// row overlaps the one before it.
#include "backends/cpu/gemm/lookahead.h"
#include "backends/cpu/simd/microkernel.h"
#include "backends/cpu/simd/transpose.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// The registers that a kernel may fill with b, or with sums; and the tallest block of sums.
constexpr int kHeldRegisters = kWide ? 26 : 12;
constexpr int kSumRegisters = kRegisters > 16 ? 24 : 12;
constexpr int kTallestBlock = 8;
/// With so few rows, only a wide strip has enough sums to hide the latency of each.
constexpr int kFewRows = 3;

/// A pack of reals that may be narrower than the widest vector.
template <class D>
struct Piece {
  hn::Vec<D> re;
};

template <class D>
HWY_INLINE Piece<D> add_product(Piece<D> c, Piece<D> a, Piece<D> b) {
  return {hn::MulAdd(a.re, b.re, c.re)};
}

template <class D>
struct Broadcasts {
  const hn::TFromD<D>* data;
  Index row_stride, col_stride;

  [[nodiscard]] HWY_INLINE Piece<D> load(Index i, Index /*j*/) const {
    return {hn::Set(D(), data[i * row_stride])};
  }
  [[nodiscard]] HWY_INLINE Broadcasts from(Index /*i*/, Index j) const {
    return {data + j * col_stride, row_stride, col_stride};
  }
};

/// Rows of kCols vectors, of which the last starts at `last`.
template <class D, int kCols, class Element>
struct Strip {
  Element* data;
  Index stride, last;

  [[nodiscard]] HWY_INLINE Element* address(Index i, Index j) const {
    return data + i * stride + (kCols > 1 && j == kCols - 1 ? last : j * Index{hn::MaxLanes(D())});
  }
  [[nodiscard]] HWY_INLINE Piece<D> load(Index i, Index j) const {
    return {hn::LoadU(D(), address(i, j))};
  }
  HWY_INLINE void store(Index i, Index j, Piece<D> value) const {
    hn::StoreU(value.re, D(), address(i, j));
  }
  [[nodiscard]] HWY_INLINE Strip from(Index i, Index /*j*/) const {
    return {data + i * stride, stride, last};
  }
};

/// Rows shorter than a vector, which holds a row's start in one half and its end in the other.
template <class D, int kCols, class Element>
struct FoldedStrip {
  Element* data;
  Index stride, last;

  [[nodiscard]] HWY_INLINE Piece<D> load(Index i, Index /*j*/) const {
    const Element* row = data + i * stride;
    return {Combine(D(), hn::LoadU(Half(), row + (last + kHalf)), hn::LoadU(Half(), row))};
  }
  HWY_INLINE void store(Index i, Index /*j*/, Piece<D> value) const {
    Element* row = data + i * stride;
    hn::StoreU(LowerHalf(Half(), value.re), Half(), row);
    hn::StoreU(UpperHalf(Half(), value.re), Half(), row + (last + kHalf));
  }

 private:
  using Half = hn::Half<D>;
  static constexpr Index kHalf = hn::MaxLanes(Half());
};

/// Rows [top, bottom) and columns [left, left + width) of every product in the run.
struct Region {
  Index top, bottom, left, width;
  Lookahead* ahead;  ///< may be null
};

/// sums = alpha sums + add, for the block of one matrix that starts at (i, left).
template <class Addends, class Real, int kRows, int kCols, class D>
HWY_INLINE void scale_and_add(Registers<Real, kRows, kCols, Piece<D>>& sums, const Real& alpha,
                              const Strided<const Real>& add, Index matrix, Index i, Index left,
                              Index last) {
  if (add) {
    const Addends addends{&add.from(matrix)(i, left), add.row_stride, last};
    const Piece<D> factor{hn::Set(D(), alpha)};
    sums.for_each([&](int row, int col, Piece<D>& sum)
                      LANEWISE_LAMBDA { sum = add_product(addends.load(row, col), factor, sum); });
  } else if (alpha != 1) {
    const auto factor = hn::Set(D(), alpha);
    sums.for_each([&](int, int, Piece<D>& sum)
                      LANEWISE_LAMBDA { sum.re = hn::Mul(sum.re, factor); });
  }
}

template <class D, int kRows, int kCols, class Real>
HWY_NOINLINE void multiply_blocks(const Product<Real>& product, const Region& region) {
  const auto [a, b, add, c, alpha, count] = product;
  const auto [top, bottom, left, width, ahead] = region;
  const Index last = width - Index{hn::MaxLanes(D())};
  for (Index matrix = 0; matrix < count; ++matrix) {
    for (Index start = top; start < bottom; start += kRows) {
      const Index i = std::min(start, bottom - kRows);
      Registers<Real, kRows, kCols, Piece<D>> sums;
      sums.clear();
      const Broadcasts<D> rows{a.from(matrix).data + i * a.row_stride, a.row_stride, a.col_stride};
      const Strip<D, kCols, const Real> strip{b.from(matrix).data + left, b.row_stride, last};
      if (ahead == nullptr) {
        sums.template accumulate<1>(rows, strip, a.cols);
      } else {
        const Index new_rows = i + kRows - start;
        sums.template accumulate<1>(rows, strip, a.cols, ahead->spread(new_rows * width, a.cols));
      }
      scale_and_add<Strip<D, kCols, const Real>>(sums, product.alpha, add, matrix, i, left, last);
      sums.store(
          Strip<D, kCols, Real>{c.from(matrix).data + i * c.row_stride + left, c.row_stride, last});
    }
  }
}

/// With a short inner axis, the strip of b stays in registers while all the rows of a go by.
template <template <class, int, class> class Rows, class D, int kCols, int kDepth, bool kPlain,
          class Real>
HWY_NOINLINE void multiply_held(const Product<Real>& product, const Region& region) {
  using Input = Rows<D, kCols, const Real>;
  const auto [a, b, add, c, alpha, count] = product;
  const auto [top, bottom, left, width, ahead] = region;
  const Index last = width - Index{hn::MaxLanes(D())};
  for (Index matrix = 0; matrix < count; ++matrix) {
    if (ahead != nullptr) ahead->advance((bottom - top) * width * kDepth);
    Registers<Real, kDepth, kCols, Piece<D>> held;
    held.load(Input{b.from(matrix).data + left, b.row_stride, last});
    for (Index i = top; i < bottom; ++i) {
      Registers<Real, 1, kCols, Piece<D>> sums;
      sums.clear();
      held.for_each([&, factor = a.from(matrix)](int k, int j, Piece<D> entry) LANEWISE_LAMBDA {
        sums.at[0][j] = add_product(sums.at[0][j], {hn::Set(D(), factor(i, k))}, entry);
      });
      if constexpr (!kPlain) scale_and_add<Input>(sums, alpha, add, matrix, i, left, last);
      sums.store(Rows<D, kCols, Real>{&c.from(matrix)(i, left), 0, last});
    }
  }
}

/// It leads by up to 1.7 times, but only on shallow products.
template <template <class, int, class> class Rows, class D, int kCols, class Real>
HWY_INLINE bool try_held(const Product<Real>& product, const Region& region) {
  constexpr int kCutoff = kWide ? cutoffs::kHeldDepthWide : cutoffs::kHeldDepth;
  constexpr int kDeepest = kLanes<Real> == 1 ? 0 : std::min(kCutoff, kHeldRegisters / kCols);
  return with_fixed<2, kDeepest>(product.a.cols, [&](auto depth) LANEWISE_LAMBDA {
    if (product.add || product.alpha != 1) {
      multiply_held<Rows, D, kCols, depth, false>(product, region);
    } else {
      multiply_held<Rows, D, kCols, depth, true>(product, region);
    }
  });
}

/// Shares the rows evenly among blocks, since a last block of one or two would wait on latency.
template <class D, int kCols, class Real>
HWY_INLINE void multiply_strip(const Product<Real>& product, Index left, Index width,
                               Lookahead* ahead) {
  constexpr int kMost = std::min(kTallestBlock, kSumRegisters / kCols);
  const auto blocks_of = [&](Index height, const Region& region) LANEWISE_LAMBDA {
    with_fixed<1, kMost>(height, [&](auto rows) LANEWISE_LAMBDA {
      multiply_blocks<D, rows, kCols>(product, region);
    });
  };
  const Index m = product.c.rows;
  // Two short vectors have had their turn already, folded into one.
  if constexpr (kCols == 1 || hn::MaxLanes(D()) == kLanes<Real>) {
    if (try_held<Strip, D, kCols>(product, {0, m, left, width, ahead})) return;
  }
  const Index blocks = divide_up(m, kMost);
  const Index height = m / blocks;
  const Index split = m % blocks * (height + 1);
  // Over several products, a second pass costs more than a last block that repeats a row or two.
  if (split > 0 && product.count > 2 && product.add.data != product.c.data) {
    return blocks_of(height + 1, {0, m, left, width, ahead});
  }
  if (split > 0) blocks_of(height + 1, {0, split, left, width, ahead});
  blocks_of(height, {split, m, left, width, ahead});
}

}  // namespace

template <class Real>
void multiply_by_rows(const Product<Real>& product, Lookahead* ahead) {
  const Index n = product.c.cols;
  with_widest(Tag<Real>(), n, [&]<class D>(D) LANEWISE_LAMBDA {
    constexpr Index kWidth = hn::MaxLanes(D());
    if (n == kWidth) return multiply_strip<D, 1>(product, 0, n, ahead);
    // The two vectors that overlap share a block, so that an `add` in place is read before both.
    Index left = 0;
    if constexpr (kWidth == kLanes<Real>) {
      if (kRegisters > 16 || product.c.rows <= kFewRows) {
        for (; n - left > 5 * kWidth; left += 4 * kWidth)
          multiply_strip<D, 4>(product, left, 4 * kWidth, ahead);
        if (divide_up(n - left, kWidth) == 4)
          return multiply_strip<D, 4>(product, left, n - left, ahead);
      }
      for (; n - left > 3 * kWidth; left += 2 * kWidth)
        multiply_strip<D, 2>(product, left, 2 * kWidth, ahead);
      if (n - left > 2 * kWidth) return multiply_strip<D, 3>(product, left, n - left, ahead);
    } else {
      using Twice = hn::CappedTag<Real, 2 * kWidth>;
      if (try_held<FoldedStrip, Twice, 1>(product, {0, product.c.rows, 0, n, ahead})) return;
    }
    multiply_strip<D, 2>(product, left, n - left, ahead);
  });
}

template void multiply_by_rows(const Product<float>&, Lookahead*);
template void multiply_by_rows(const Product<double>&, Lookahead*);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
