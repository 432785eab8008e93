// The cheap steps around a factorisation, written once for every team and for either memory.
// A step that writes ends by synchronising its team.
#pragma once

#include "backends/cuda/device/matrix.cuh"
#include "backends/cuda/device/team.cuh"

namespace lanewise::gpu {

/// What makes a diagonal entry a failure. A Cholesky factorisation leaves NaN where it failed.
enum class Flaw : std::uint8_t { none, zero, nan };

__device__ inline bool is_valid_pivot(int pivot, int step, int rows) {
  return pivot > step && pivot <= rows;
}

/// `info`: -1 if a pivot is invalid, else the position of the first flaw, else 0.
template <class Team, class DiagonalAt, class IsBadPivot>
__device__ __forceinline__ int find_info(Team& team, int steps, Flaw flaw, DiagonalAt diagonal_at,
                                         IsBadPivot is_bad_pivot) {
  constexpr int kNone = std::numeric_limits<int>::max();
  int first = kNone;
  share(team, 0, flaw == Flaw::none ? 0 : steps, [&](int k) {
    const auto value = diagonal_at(k);
    if (flaw == Flaw::zero ? is_zero(value) : is_nan(value)) first = std::min(first, k + 1);
    if (is_bad_pivot(k)) first = -1;
  });
  first = team.reduce(first, [](int a, int b) { return std::min(a, b); });
  return first == kNone ? 0 : first;
}

/// x = pᵀ x, or with `undo` p x. Invalid pivots are passed over.
template <class Team, class T>
__device__ void swap_rows(Team& team, Matrix<int> pivots, bool undo, Matrix<T> x) {
  share(team, 0, x.cols, [&](int j) {
#pragma unroll 1
    for (int step = 0; step < x.rows; ++step) {
      const int k = undo ? x.rows - 1 - step : step;
      if (is_valid_pivot(pivots(k), k, x.rows)) x.swap(k, pivots(k) - 1, j);
    }
  });
  team.sync();
}

/// The largest column sum, or NaN if any is.
template <class Team, class T, class Offset>
__device__ Real<T> norm1(Team& team, Matrix<T, Offset> a) {
  const auto larger = [](Real<T> x, Real<T> y) { return x > y || is_nan(x) ? x : y; };
  Real<T> largest = 0;
  share(team, 0, a.cols, [&](int j) {
    Real<T> total = 0;
#pragma unroll 1
    for (int i = 0; i < a.rows; ++i) total += modulus(a(i, j));
    largest = larger(largest, total);
  });
  return team.reduce(largest, larger);
}

/// Scales a by a power of two, to a largest entry near 1, and returns its norm then.
template <class Team, class T, class Offset>
__device__ Real<T> normalise(Team& team, Matrix<T, Offset> a) {
  const auto larger = [](Real<T> x, Real<T> y) { return std::fmax(x, y); };
  Real<T> largest = 0;
  share_entries(team, a.rows, a.cols,
                [&](int i, int j) { largest = larger(largest, larger_part(a(i, j))); });
  const Real<T> factor = Rescaling<Real<T>>(team.reduce(largest, larger)).factor;
  share_entries(team, a.rows, a.cols, [&](int i, int j) { a(i, j) = a(i, j) * factor; });
  const Real<T> norm = norm1(team, a);
  team.sync();
  return norm;
}

template <std::floating_point R>
__device__ R reciprocal_condition(R norm, R inverse_norm, bool singular) {
  if (!is_finite(norm)) return not_a_number<R>();
  return singular || !is_finite(inverse_norm) ? 0 : 1 / norm / inverse_norm;
}

/// Divides row i by 2^shifts(i, kRowShift) and column j by 2^shifts(j, kColShift), so that
/// elimination stays in range, and returns the sum of the shifts. All are zero unless some entry is
/// extreme.
template <class Team, class T, class Offset>
__device__ int equilibrate(Team& team, Matrix<T, Offset> a, Matrix<int, Offset> shifts) {
  constexpr int kModerate = std::numeric_limits<Real<T>>::max_exponent / 4;
  constexpr Real<T> kLarge = sizeof(Real<T>) == 4 ? Real<T>(0x1p32) : Real<T>(0x1p256);
  const int n = a.rows;
  bool extreme = false;
  share(team, 0, n, [&](int k) { shifts(k, kRowShift) = shifts(k, kColShift) = 0; });
  share_entries(team, n, n, [&](int i, int j) {
    const Real<T> size = larger_part(a(i, j));
    extreme = extreme || size > kLarge || (size > 0 && size < 1 / kLarge);
  });
  int total = 0;
  if (team.any_in_step(extreme)) {
    // In integers: scaled by its row alone, an entry could underflow and be lost to its column.
#pragma unroll 1
    for (int side = kRowShift; side <= kColShift; ++side) {
      const Matrix<T, Offset> lines = side == kRowShift ? a : a.transposed();
      share(team, 0, n, [&](int line) {
        constexpr int kNone = std::numeric_limits<int>::min();
        int largest = kNone;
#pragma unroll 1
        for (int k = 0; k < n; ++k) {
          if (is_zero(lines(line, k)) || !is_finite(lines(line, k))) continue;
          const int exponent = std::ilogb(larger_part(lines(line, k)));
          largest = std::max(largest, exponent - (side == kRowShift ? 0 : shifts(k, kRowShift)));
        }
        if (largest == kNone || std::abs(largest) <= kModerate) return;
        shifts(line, side) = largest;
        total += largest;
      });
      team.sync();
    }
    share_entries(team, n, n, [&](int i, int j) {
      a(i, j) = times_power_of_two(a(i, j), -shifts(i, kRowShift) - shifts(j, kColShift));
    });
    total = sum(team, total);
  }
  team.sync();
  return total;
}

/// The determinant, from an LU factorisation or, if `pivots` has no data, from a Cholesky factor.
template <class Team, class T, class Offset>
__device__ Scaled<T> product_of_pivots(Team& team, Matrix<T, Offset> a,
                                       Matrix<int, Offset> pivots) {
  Scaled<T> product{from_parts<T>(1), 0};
  const bool is_lu = pivots.data != nullptr;
  share(team, 0, a.rows, [&](int k) {
    product = product * Scaled<T>::of(is_lu && pivots(k) != k + 1 ? -a(k, k) : a(k, k));
  });
  product = team.reduce(product, [](const Scaled<T>& x, const Scaled<T>& y) { return x * y; });
  return is_lu ? product : product * product;
}

/// Writes the results of a `DetTask` for one matrix.
template <class T>
__device__ void write_determinant(Scaled<T> determinant, bool failed, const Operand& value,
                                  const Operand& log_abs, Index position) {
  using R = Real<T>;
  T result = failed ? not_a_number<T>() : determinant.mantissa;
  if (is_zero(result)) result = T{};  // never -0
  if (log_abs.data == nullptr) {
    result = times_power_of_two(result, determinant.exponent);
  } else {
    constexpr auto kLog2 = R(0.693147180559945309417);
    const R size = modulus(result);
    write(log_abs, offset_of(log_abs, position),
          std::fma(static_cast<R>(determinant.exponent), kLog2, std::log(size)));
    result = divide_parts(result, Divisor<R>(size));
  }
  write(value, offset_of(value, position), result);
}

}  // namespace lanewise::gpu
