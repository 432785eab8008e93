// The SVD's kernels. A wide matrix is decomposed as its transpose, so they speak of the vectors on
// its long side and on its short side.
#pragma once

#include "backends/cpu/simd/loops.h"
#include "backends/cpu/simd/schedule.h"
#include "lanewise/orthogonal_tasks.h"

namespace lanewise::cpu::LANEWISE_TARGET {

/// The tiles that iterate together.
inline constexpr int kSvdStrands = 4;

/// A matrix in each lane, by Jacobi's rotations, for a square of an unrolled order.
void jacobi_svd(const SvdTask& task, const Chunk& chunk);

/// A matrix in each lane, by way of a bidiagonal matrix.
void lane_svd(const SvdTask& task, const Chunk& chunk);

/// One matrix at a time.
void blocked_svd(const SvdTask& task, const Chunk& chunk);

inline Index shorter_side(const ConstView& a) { return std::min(a.rows(), a.cols()); }
inline Index longer_side(const ConstView& a) { return std::max(a.rows(), a.cols()); }

/// The vectors on the long side.
inline Index long_vectors(const SvdTask& task) {
  if (task.p) return shorter_side(task.a);
  return task.u ? std::max(task.u.cols(), task.vh.rows()) : 0;
}

inline Kernel<SvdTask> svd_kernel(const SvdTask& task) {
  const ConstView& a = task.a;
  const Index unrolled =
      is_complex(a.dtype()) ? kUnrolledOrder<std::complex<float>> : kUnrolledOrder<float>;
  if (a.rows() == a.cols() && a.rows() > 1 && a.rows() <= unrolled) return jacobi_svd;
  const Index width = std::max(task.p ? a.cols() : shorter_side(a), long_vectors(task));
  return suits_lanes(longer_side(a), width, element_count(a.batch_shape())) ? lane_svd
                                                                            : blocked_svd;
}

bool try_svd_backward(const SvdVjpTask& task, const Context& context);

}  // namespace lanewise::cpu::LANEWISE_TARGET
