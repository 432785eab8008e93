// Whether zero pivots can be believed, or may have come of underflow.
#pragma once

#include <cmath>
#include <numeric>

#include "backends/cpu/ops/det/scaled_product.h"
#include "backends/cpu/strided.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// The entries whose products may leave the range.
struct Extremes {
  bool not_finite = false, huge = false, tiny = false;
};

template <class T>
Extremes extremes_of(const Strided<const T>& a, bool is_lower = false) {
  const RealOf<T> limit = std::sqrt(kSafeMagnitude<RealOf<T>>);
  Extremes found;
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < (is_lower ? i + 1 : a.cols); ++j) {
      for (const RealOf<T> part : {std::abs(std::real(a(i, j))), std::abs(std::imag(a(i, j)))}) {
        if (part == 0 || (part >= 1 / limit && part <= limit)) continue;
        (!std::isfinite(part) ? found.not_finite : part > 1 ? found.huge : found.tiny) = true;
      }
    }
  }
  return found;
}

template <class T>
Index count_zero_rows(const Strided<const T>& a) {
  Index count = 0;
  for (Index i = 0; i < a.rows; ++i) {
    Index j = 0;
    while (j < a.cols && a(i, j) == T{0}) ++j;
    count += j == a.cols ? 1 : 0;
  }
  return count;
}

/// The rows that equal an earlier one.
template <class T>
Index count_repeated_rows(const Strided<const T>& a) {
  const auto precedes = [&](Index i, Index other) {
    Index j = 0;
    while (j + 1 < a.cols && a(i, j) == a(other, j)) ++j;
    const auto parts = [&](Index row) {
      return std::pair(std::real(a(row, j)), std::imag(a(row, j)));
    };
    return parts(i) < parts(other);
  };
  const Scratch<Index> rows(a.rows);
  std::iota(rows.data(), rows.data() + a.rows, 0);
  std::sort(rows.data(), rows.data() + a.rows, precedes);
  Index count = 0;
  for (Index i = 1; i < a.rows; ++i) count += precedes(rows[i - 1], rows[i]) ? 0 : 1;
  return count;
}

/// For a matrix that has shown `count` zero pivots. Tiny entries are common, in kernel matrices
/// say, and no cause for doubt if lines that are zero or repeated explain that many.
template <class T>
bool is_truly_singular(const Strided<const T>& a, Extremes extremes, Index count = 1) {
  if (extremes.not_finite || extremes.huge) return false;
  return !extremes.tiny || count_zero_rows(a.transposed()) >= count ||
         std::min<Index>(count_zero_rows(a), 1) + count_repeated_rows(a) >= count;
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
