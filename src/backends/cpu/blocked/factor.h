// Recursive LU and Cholesky of one matrix in a workspace.
#pragma once

#include "backends/cpu/blocked/update.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// Factors the m x n matrix in `work`. `pivots` receives LAPACK's. Returns `info`.
template <class T>
std::int32_t factor_lu(const Workspace<T>& work, Index m, Index n, std::int32_t* pivots,
                       bool pivoting, const Team& team);

/// Stores a lost pivot as zero, where `lu` and `pivots` are those of the square `a`.
template <class T>
void zero_lost_pivot(const Strided<const T>& a, const Workspace<T>& lu, const std::int32_t* pivots);

/// Loads the lower triangle of `a` and factors it, leaving l there and lᴴ above. Returns `info`.
template <class T>
std::int32_t load_and_factor_cholesky(const Strided<const T>& a, const Workspace<T>& work,
                                      const Team& team);

/// The position of a lost pivot of that factor, or 0.
template <class T>
std::int32_t lost_minor(const Strided<const T>& a, const Workspace<T>& l);

template <class T>
std::int32_t first_zero_pivot(Scalars<T> a, Index n) {
  for (Index k = 0; k < n; ++k) {
    if (a(k, k) == T{0}) return static_cast<std::int32_t>(k + 1);
  }
  return 0;
}

template <class T>
void load_whole(const Strided<const T>& a, const Workspace<T>& work) {
  work.clear_padding(a.cols);
  work.load(a);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
