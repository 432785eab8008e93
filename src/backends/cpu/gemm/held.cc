// Shallow products whose rows fit one vector: b stays in registers while the rows of a go by.
#include "backends/cpu/gemm/product.h"
#include "backends/cpu/simd/loops.h"
#include "backends/cpu/simd/pack.h"
#include "backends/cpu/simd/strip.h"
#include "small/microkernel.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

constexpr int kDeepest = kWide ? 13 : 8;

template <class D, class Element>
using WholeRows = Strip<D, 1, Element>;

/// Rows shorter than a vector, which holds a row's start in one half and its end in the other.
template <class D, class Element>
struct FoldedRows {
  Element* data;
  Index stride, last;

  [[nodiscard]] HWY_INLINE Piece<D> load(Index i, Index /*j*/) const {
    const Element* row = data + i * stride;
    return {Combine(D(), load_reals(Half(), row + (last + kHalf)), load_reals(Half(), row))};
  }
  HWY_INLINE void store(Index i, Index /*j*/, Piece<D> value) const {
    Element* row = data + i * stride;
    store_reals(LowerHalf(Half(), value.re), Half(), row);
    store_reals(UpperHalf(Half(), value.re), Half(), row + (last + kHalf));
  }

 private:
  using Half = hn::Half<D>;
  static constexpr Index kHalf = hn::MaxLanes(Half());
};

/// kSimple: there is nothing to scale or to add.
template <template <class, class> class Rows, class D, int kDepth, bool kSimple, class Real,
          class Stored>
HWY_NOINLINE void multiply_held(const Product<Real, Stored>& product) {
  using Input = Rows<D, const Stored>;
  auto [a, b, add, c, alpha, count] = product;
  const Index last = c.cols - Index{hn::MaxLanes(D())};
  const Index step = a.col_stride;
  for (; count > 0; --count, a = a.from(1), b = b.from(1), add = add.from(1), c = c.from(1)) {
    Registers<Real, kDepth, 1, Piece<D>> held;
    held.load(Input{b.data, b.row_stride, last});
    for (Index i = 0; i < c.rows; ++i) {
      Registers<Real, 1, 1, Piece<D>> sums;
      sums.clear();
      held.for_each(
          [&, row = a.data + i * a.row_stride](int k, int, Piece<D> entry) LANEWISE_LAMBDA {
            sums.at[0][0] = add_product(sums.at[0][0], {hn::Set(D(), row[k * step])}, entry);
          });
      Piece<D>& sum = sums.at[0][0];
      if (!kSimple && add) {
        sum = add_product(Input{add.data + i * add.row_stride, 0, last}.load(0, 0),
                          {hn::Set(D(), alpha)}, sum);
      } else if (!kSimple && alpha != 1) {
        sum.re = hn::Mul(sum.re, hn::Set(D(), alpha));
      }
      sums.store(Rows<D, Stored>{c.data + i * c.row_stride, 0, last});
    }
  }
}

template <template <class, class> class Rows, class D, class Real, class Stored>
HWY_INLINE bool try_held(const Product<Real, Stored>& p) {
  constexpr bool kIsHalf = !std::is_same_v<Real, Stored>;  // which has only the simple kernels
  const bool simple = !p.add && p.alpha == 1;
  return (simple || !kIsHalf) && with_fixed<2, kDeepest>(p.a.cols, [&](auto depth) LANEWISE_LAMBDA {
           simple ? multiply_held<Rows, D, depth, true>(p)
                  : multiply_held<Rows, D, depth, kIsHalf>(p);
         });
}

}  // namespace

template <class Real, class Stored>
bool try_multiply_held([[maybe_unused]] const Product<Real, Stored>& product) {
  bool done = false;
  if constexpr (kLanes<Real> > 1) {
    with_widest(Tag<Real>(), product.c.cols, [&]<class D>(D) LANEWISE_LAMBDA {
      constexpr Index kWidth = hn::MaxLanes(D());
      if (product.c.cols == kWidth) {
        done = try_held<WholeRows, D>(product);
      } else if constexpr (kWidth < kLanes<Real>) {
        done = try_held<FoldedRows, hn::CappedTag<Real, 2 * kWidth>>(product);
      }
    });
  }
  return done;
}

template bool try_multiply_held(const Product<float>&);
template bool try_multiply_held(const Product<double>&);
#if LANEWISE_HALF_VECTORS
template bool try_multiply_held(const Product<float, Float16>&);
template bool try_multiply_held(const Product<float, BFloat16>&);
#endif

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
