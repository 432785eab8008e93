#include "backends/cpu/simd/copy.h"

#include "backends/cpu/simd/halves.h"
#include "backends/cpu/simd/pack.h"
#include "backends/cpu/simd/transpose.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Both have contiguous rows.
template <class T>
HWY_INLINE bool copy_rows(Strided<const T> from, Strided<T> to, Index count) {
  return with_widest(Tag<T>(), to.cols, [&](auto d) LANEWISE_LAMBDA {
    for (Index matrix = 0; matrix < count; ++matrix, from = from.from(1), to = to.from(1)) {
      for (Index i = 0; i < to.rows; ++i) {
        const T* source = &from(i, 0);
        T* target = &to(i, 0);
        for_overlapping<hn::MaxLanes(decltype(d)())>(to.cols, [&](Index j) LANEWISE_LAMBDA {
          hn::StoreU(hn::LoadU(d, source + j), d, target + j);
        });
      }
    }
  });
}

/// `from` has contiguous columns, and `to` contiguous rows.
template <class T>
HWY_INLINE bool copy_transposing(Strided<const T> from, Strided<T> to, Index count) {
  constexpr Index kBand = 32;  // rows of `to` written together: few enough to stay in cache
  return to.rows >= kBlock<T> && with_widest(Tag<T>(), to.cols, [&](auto d) LANEWISE_LAMBDA {
           for (Index matrix = 0; matrix < count; ++matrix, from = from.from(1), to = to.from(1)) {
             for (Index band = 0; band < to.rows; band += kBand) {
               const Index top = std::min(band, to.rows - kBlock<T>);
               const Index height = std::min(kBand, to.rows - top);
               for_overlapping<hn::MaxLanes(decltype(d)())>(to.cols, [&](Index j) LANEWISE_LAMBDA {
                 for_overlapping<kBlock<T>>(height, [&](Index i) LANEWISE_LAMBDA {
                   const T* source = from.data + top + i + j * from.col_stride;
                   T* target = to.data + (top + i) * to.row_stride + j;
                   hn::Vec<decltype(d)> v[kBlock<T>];
                   load_transposed(
                       d, [&](int lane) LANEWISE_LAMBDA { return source + lane * from.col_stride; },
                       v);
                   LANEWISE_UNROLL
                   for (int e = 0; e < kBlock<T>; ++e)
                     hn::StoreU(v[e], d, target + e * to.row_stride);
                 });
               });
             }
           }
         });
}

/// Rearranges a copy so that `to` has the longest contiguous rows that it can.
template <class From, class To>
HWY_INLINE void lengthen_rows(Strided<From>& from, Strided<To>& to, Index& count) {
  if (to.row_stride == 1 && (to.col_stride != 1 || to.cols == 1)) {
    from = from.transposed();
    to = to.transposed();
  }
  if (!from.is_flat() || !to.is_flat()) return;
  const Index length =
      to.rows * to.cols * (from.is_dense() && to.is_dense() ? std::exchange(count, 1) : 1);
  from = {from.data, 1, length, 0, 1, from.batch_stride, from.conjugated};
  to = {to.data, 1, length, 0, 1, to.batch_stride};
}

/// Calls convert(source, target, length) on contiguous rows, and on lone entries otherwise.
template <class From, class To, class Convert>
HWY_INLINE void for_each_row(Strided<const From> from, Strided<To> to, Index count,
                             Convert convert) {
  lengthen_rows(from, to, count);
  const bool contiguous = from.has_contiguous_rows() && to.has_contiguous_rows();
  for (Index matrix = 0; matrix < count; ++matrix, from = from.from(1), to = to.from(1)) {
    for (Index i = 0; i < to.rows; ++i) {
      if (contiguous) {
        convert(&from(i, 0), &to(i, 0), to.cols);
      } else {
        for (Index j = 0; j < to.cols; ++j) convert(&from(i, j), &to(i, j), 1);
      }
    }
  }
}

template <class From, class To>
HWY_INLINE void convert(const From* from, To* to, Index length) {
#if LANEWISE_HALF_VECTORS
  const auto in_vectors = [&]<class D>(D d) LANEWISE_LAMBDA {
    const auto one = [&](Index j) LANEWISE_LAMBDA {
      auto x = load_reals(d, from + j);
      if (std::is_same_v<To, BFloat16>)
        x = hn::IfThenElse(hn::IsNaN(x), hn::Set(d, not_a_number<float>()), x);
      store_reals(x, d, to + j);
    };
    constexpr Index kWidth = hn::MaxLanes(D());
    Index j = 0;
    for (; j + 4 * kWidth < length; j += 4 * kWidth)
      repeat(Fixed<4>(), [&](int i) LANEWISE_LAMBDA { one(j + i * kWidth); });
    for (; j + kWidth < length; j += kWidth) one(j);
    one(length - kWidth);
  };
  if (with_widest(Tag<float>(), length, in_vectors)) return;
#endif
  if constexpr (std::is_same_v<From, float> && std::is_same_v<To, BFloat16>) {
    for (Index j = 0; j < length; ++j) {  // with no branch, so that it vectorises
      const auto word = std::bit_cast<std::uint32_t>(from[j]);
      const std::uint32_t rounded = (word + 0x7FFFU + ((word >> 16U) & 1U)) >> 16U;
      to[j].bits = static_cast<std::uint16_t>(std::isnan(from[j]) ? 0x7FC0U : rounded);
    }
  } else {
    for (Index j = 0; j < length; ++j) to[j] = To(static_cast<float>(from[j]));
  }
}

}  // namespace

template <class T>
void copy_matrices(Strided<const T> from, Strided<T> to, Index count) {
  lengthen_rows(from, to, count);
  if constexpr (!kIsComplex<T>) {
    if (to.col_stride == 1 && from.col_stride == 1 && copy_rows(from, to, count)) return;
    if (to.col_stride == 1 && from.row_stride == 1 && copy_transposing(from, to, count)) return;
  }
  const bool conjugated = from.conjugated;
  for_each_row(from, to, count,
               [conjugated](const T* source, T* target, Index length) LANEWISE_LAMBDA {
                 for (Index j = 0; j < length; ++j)
                   target[j] = conjugated ? conjugate(source[j]) : source[j];
               });
}

LANEWISE_INSTANTIATE_FUNCTION(copy_matrices);

template <class From, class To>
void convert_matrices(Strided<const From> from, Strided<To> to, Index count) {
  for_each_row(from, to, count, [](const From* source, To* target, Index length) LANEWISE_LAMBDA {
    if constexpr (std::is_same_v<From, To>) {
      for (Index j = 0; j < length; ++j) target[j] = source[j];
    } else {
      convert(source, target, length);
    }
  });
}

#define LANEWISE_CONVERT(From, To) \
  template void convert_matrices(Strided<const From>, Strided<To>, Index);
#define LANEWISE_CONVERT_HALF(Half) \
  LANEWISE_CONVERT(Half, float)     \
  LANEWISE_CONVERT(float, Half) LANEWISE_CONVERT(Half, Float16) LANEWISE_CONVERT(Half, BFloat16)
LANEWISE_CONVERT_HALF(Float16)
LANEWISE_CONVERT_HALF(BFloat16)
LANEWISE_CONVERT(std::int32_t, std::int32_t)

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
