// Products too narrow for a vector along their rows: matrix-vector and its near relatives.
#include <numeric>

#include "backends/cpu/gemm/product.h"
#include "backends/cpu/simd/dot.h"
#include "backends/cpu/simd/loops.h"
#include "backends/cpu/simd/pack.h"
#include "small/microkernel.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

constexpr int kRows = kDotRows;

/// As `dot_rows`. If the rows are long, and fewer than it takes, a row's own vectors take turns.
template <class D, class Real, class Column, int kCols>
HWY_INLINE void dot_some_rows(D d, const Real* const (&rows)[kRows], Index height, Column column,
                              Index length, Real (&sums)[kCols][kRows]) {
  constexpr Index kWidth = hn::MaxLanes(D());
  constexpr Index kStep = kRows * kWidth;
  const bool by_turns = height < kRows && length > Index{2} * cutoffs::kLanes;  // in reals
  const Index head = by_turns ? kStep + length % kStep : length;
  dot_rows(d, rows, column, head, sums);
  if (!by_turns) return;
  for (Index r = 0; r < height; ++r) {
    Registers<Real, kCols, kRows, hn::Vec<D>> v;
    v.clear();
    for (Index k = head; k < length; k += kStep) {
      v.for_each([&](int j, int way, hn::Vec<D>& sum) LANEWISE_LAMBDA {
        sum =
            hn::MulAdd(hn::LoadU(d, rows[r] + k + way * kWidth), column(j, k + way * kWidth), sum);
      });
    }
    for (int j = 0; j < kCols; ++j) {
      const auto& ways = v.at[j];
      const Spilled<D> lanes(hn::Add(hn::Add(ways[0], ways[1]), hn::Add(ways[2], ways[3])));
      sums[j][r] += std::accumulate(std::begin(lanes.lanes), std::end(lanes.lanes), Real{0});
    }
  }
}

/// dot(rows, height, b, sums) gives the products of up to kRows rows of a with the first kCols
/// columns of b.
template <int kCols, class T, class Dot>
HWY_INLINE void for_each_dot(Product<T> product, Dot dot) {
  using Real = RealOf<T>;
  for (; product.count > 0; product = product.part(1, product.count - 1)) {
    const auto& [a, b, add, c, alpha, count] = product;
    for (Index i = 0; i < c.rows; i += kRows) {
      const Index height = std::min<Index>(kRows, c.rows - i);
      const Real* rows[kRows];
      LANEWISE_UNROLL
      for (Index r = 0; r < kRows; ++r)
        rows[r] = reinterpret_cast<const Real*>(&a(i + std::min(r, height - 1), 0));
      for (Index left = 0; left < c.cols; left += kCols) {
        Real sums[kIsComplex<T> ? 2 : kCols][kRows];
        dot(rows, height, b.block(0, left, b.rows, kCols), sums);
        LANEWISE_UNROLL
        for (Index r = 0; r < kRows; ++r) {
          for (int j = 0; j < kCols && r < height; ++j) {
            T sum = sums[j][r];
            if constexpr (kIsComplex<T>) sum.imag(sums[1][r]);
            sum = std::imag(alpha) == 0 ? std::real(alpha) * sum : alpha * sum;
            c(i + r, left + j) = add ? sum + add(i + r, left + j) : sum;
          }
        }
      }
    }
  }
}

template <int kCols, class Real>
HWY_NOINLINE void real_dots(const Product<Real>& product) {
  using Columns = const Strided<const Real>&;
  const Index length = product.a.cols;
  const auto with_vectors = [&](auto d) LANEWISE_LAMBDA {
    for_each_dot<kCols>(
        product, [&](const auto& rows, Index height, Columns b, auto& sums) LANEWISE_LAMBDA {
          const auto column = [&](int j, Index k)
                                  LANEWISE_LAMBDA { return hn::LoadU(d, &b(0, j) + k); };
          dot_some_rows(d, rows, height, column, length, sums);
        });
  };
  if (with_widest(Tag<Real>(), length, with_vectors)) return;
  for_each_dot<kCols>(
      product, [&](const auto& rows, Index /*height*/, Columns b, auto& sums) LANEWISE_LAMBDA {
        for (int j = 0; j < kCols; ++j) {
          for (int r = 0; r < kRows; ++r) {
            sums[j][r] = 0;
            for (Index k = 0; k < length; ++k) sums[j][r] += rows[r][k] * b(k, j);
          }
        }
      });
}

/// An entry x + iy of b stands for (x, -y) in the real part's sum, and for (y, x) in the other's.
template <class T>
HWY_INLINE void complex_dots(const Product<T>& product) {
  const Tag<T> d;
  const RealOf<T> a_sign = imaginary_sign(product.a);
  const RealOf<T> b_sign = imaginary_sign(product.b);
  const Vec<T> signs[] = {hn::OddEven(reals<T>(-a_sign * b_sign), reals<T>(1)),
                          hn::OddEven(reals<T>(a_sign), reals<T>(b_sign))};
  for_each_dot<1>(
      product, [&](const auto& rows, Index height, const auto& b, auto& sums) LANEWISE_LAMBDA {
        const auto column = [&](int part, Index k) LANEWISE_LAMBDA {
          const Vec<T> entries = hn::LoadU(d, reinterpret_cast<const RealOf<T>*>(b.data) + k);
          return hn::Mul(part == 0 ? entries : hn::Reverse2(d, entries), signs[part]);
        };
        dot_some_rows(d, rows, height, column, 2 * b.rows, sums);
      });
}

}  // namespace

template <class T>
void multiply_by_dots(const Product<T>& product) {
  if constexpr (!kIsComplex<T>) {
    product.c.cols == 2 ? real_dots<2>(product) : real_dots<1>(product);
  } else if constexpr (kLanes<T> > 1) {
    complex_dots(product);
  }
}

LANEWISE_INSTANTIATE_FUNCTION(multiply_by_dots);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
