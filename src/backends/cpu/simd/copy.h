// Copies between layouts.
#pragma once

#include "backends/cpu/simd/cache.h"

namespace lanewise::cpu::LANEWISE_TARGET {

/// A row stride for scratch. Long rows get an odd number of cache lines, so that a column spreads
/// over all the cache's sets.
template <class T>
constexpr Index padded_stride(Index cols) {
  constexpr Index kLine = kCacheLine / sizeof(T);
  return cols <= 2 * kLine ? cols : ((cols + kLine - 1) / kLine | 1) * kLine;
}

/// Copies `count` matrices, conjugating if `from` says so. `to` may be exactly `from`.
template <class T>
void copy_matrices(Strided<const T> from, Strided<T> to, Index count = 1);

/// The same for int32, and to or from a half type, rounding to nearest.
template <class From, class To>
void convert_matrices(Strided<const From> from, Strided<To> to, Index count);

template <class Visit>
void with_half_type(DType dtype, Visit visit) {
  dtype == DType::float16 ? visit(Float16{}) : visit(BFloat16{});
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
