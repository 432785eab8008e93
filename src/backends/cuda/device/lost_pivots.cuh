// When a pivot that is not zero makes a matrix singular all the same. Unlike a CPU's, these kernels
// do not measure it again: it is lost if it is below the rounding of the terms that formed it.
#pragma once

#include "backends/cuda/device/scalar.cuh"
#include "backends/lost_pivots.h"

namespace lanewise::gpu {

/// What rounding can change a sum of products by.
template <class T>
class Rounding {
 public:
  __device__ void add(T a, T b) {
    total_ = std::fma(kRoundingOfTerm<Real<T>> * sum_of_parts(a), sum_of_parts(b), total_);
  }

  /// A sum that overflowed shows nothing.
  [[nodiscard]] __device__ bool exceeds(Real<T> size) const {
    return total_ > size && is_finite(total_);
  }

 private:
  Real<T> total_ = 0;
};

/// Diagonal entry k of LU's factors or of Cholesky's. In place of a lost pivot it is what marks
/// that factorisation's failure: zero or NaN. If there is a constant `bound` on k, the sum is
/// unrolled.
template <class Factors>
__device__ __forceinline__ auto diagonal_unless_lost(Factors factors, int k, bool is_lu,
                                                     int bound = 0) {
  auto entry = factors(k, k);
  using T = decltype(entry);
  Rounding<T> rounding;
  const auto add = [&](int j) {
    const T left = factors(k, j);
    const T right = is_lu ? factors(j, k) : left;
    if (j < k) rounding.add(left, right);
  };
  unrolled(0, bound, add);
#pragma unroll 8
  for (int j = 0; bound == 0 && j < k; ++j) add(j);
  if (!rounding.exceeds(is_lu ? sum_of_parts(entry) : squared_modulus(entry))) return entry;
  return is_lu ? T{} : not_a_number<T>();
}

/// Gauss-Jordan keeps no factors. But a row of the inverse times that column of the matrix is a
/// pivot over itself, and its terms are those of the pivot, and as much again that they cancel.
template <class T>
__device__ bool is_lost_in_inverse(const Rounding<T>& of_row_times_column, Real<T> pivot_size = 1) {
  return of_row_times_column.exceeds(2 * pivot_size);
}

}  // namespace lanewise::gpu
