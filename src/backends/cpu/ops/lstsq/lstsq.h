// The kernels of least squares. QR solves every matrix, and those that it cannot show to be of full
// rank are solved again by the SVD.
//
// The largest singular value of r is at most ‖r‖, and the least at least 1 / ‖r⁻¹‖, in Frobenius's
// norm. So the rank is full if ‖r‖ ‖r⁻¹‖ rtol is below 1, with room for rounding.
#pragma once

#include <span>
#include <vector>

#include "backends/cpu/simd/pack.h"
#include "lanewise/orthogonal_tasks.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// The places in a chunk of the matrices whose rank is in doubt.
using Doubtful = std::vector<Index>;

template <class T>
struct LstsqOperands {
  LstsqOperands(const LstsqTask& task, const Chunk& chunk)
      : a(chunk.of<T>(task.a)),
        b(chunk.of<T>(task.b)),
        x(chunk.of<T>(task.x)),
        residuals(chunk.of<RealOf<T>>(task.residuals)),
        rank(chunk.of<std::int32_t>(task.rank)),
        reporter(task.status, chunk),
        rtol(task.rtol),
        full_rank(task.full_rank) {}

  /// Where the rank is assumed, each line along the longer side is scaled by itself. A wide
  /// matrix's are its equations, so the entries of b take their factors too, over kReflectedSize to
  /// keep them finite, and b is then scaled again.
  [[nodiscard]] bool scales_equations() const { return full_rank && a.rows < a.cols; }

  /// From the squared norms of r and of its inverse.
  [[nodiscard]] HWY_INLINE Mask<T> is_surely_full(Vec<T> squares, Vec<T> inverse_squares) const {
    const Vec<T> condition = hn::Mul(hn::Sqrt(squares), hn::Sqrt(inverse_squares));
    return hn::Lt(hn::Mul(condition, reals<T>(std::min(rtol, 1.0))), reals<T>(0.5));
  }

  /// Once the results are stored.
  HWY_INLINE void report(Index matrix, std::int32_t info, Index found_rank) const {
    if (rank) *rank.from(matrix).data = info == 0 ? static_cast<std::int32_t>(found_rank) : -1;
    reporter.report(matrix, info, x);
    if (info != 0) residuals.from(matrix).fill(not_a_number<RealOf<T>>());
  }

  Strided<const T> a, b;
  Strided<T> x;
  Strided<RealOf<T>> residuals;
  Strided<std::int32_t> rank;
  Reporter reporter;
  double rtol;
  bool full_rank;
};

template <class T>
Doubtful fit_in_lanes(const LstsqOperands<T>& operands, Index count);

template <class T>
Doubtful fit_blocked(const LstsqOperands<T>& operands, Index count, const Team& team);

/// Their entries are finite.
template <class T>
void fit_by_svd(const LstsqOperands<T>& operands, std::span<const Index> matrices,
                const Team& team);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
