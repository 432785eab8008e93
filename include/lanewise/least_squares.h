// Least squares, the pseudo-inverse and the rank, for m x n matrices of any rank.
//
// Singular values up to `rtol` times the largest count as zero. The default is min(m, n) eps, or
// min(max(m, n), 4) eps if that is more; for a half type, that in float32 plus its own eps. A
// matrix fails as in solve.h, with an `info` of 1, if an entry that is read is NaN or infinite, or
// the iteration does not converge. Its rank is then -1. The VJPs take the rank to be constant; see
// lanewise.h on them.
#pragma once

#include <optional>

#include "lanewise/solve.h"

namespace lanewise {

struct LstsqOptions {
  std::optional<double> rtol = {};
  /// `Rank::full` ignores `rtol`. If diagonal entry k of r is exactly zero, `info` is k.
  Rank rank = Rank::any;
  bool vector = false;  ///< `b` is a stack of vectors (..., m), as one that is 1-D always is
  View info = {};
};

template <class T>
struct LeastSquares {
  T solution = {};   ///< the x of least norm among those with the least residual
  T residuals = {};  ///< real: the squared norm of each column of b - a x
  T rank = {};       ///< int32
};

void lstsq(const ConstView& a, const ConstView& b, const View& solution, const View& residuals,
           const View& rank, const LstsqOptions& options = {}, const Context& context = {});
LeastSquares<Array> lstsq(const ConstView& a, const ConstView& b, const LstsqOptions& options = {},
                          const Context& context = {});
LeastSquares<Shape> lstsq_shape(const Shape& a, const Shape& b, const LstsqOptions& options = {});
/// Reads `a`, `b` and, but for a half type, `solution`. Either incoming gradient may be absent.
void lstsq_vjp(const ConstView& a, const ConstView& b, const ConstView& solution,
               const ConstView& g_solution, const ConstView& g_residuals,
               const SystemGradients& gradients, const LstsqOptions& options = {},
               const Context& context = {});

struct PinvOptions {
  std::optional<double> rtol = {};
  /// Reads the lower triangle alone, and ignores the imaginary part of the diagonal.
  bool hermitian = false;
  View info = {};
};

void pinv(const ConstView& a, const View& inverse, const PinvOptions& options = {},
          const Context& context = {});
Array pinv(const ConstView& a, const PinvOptions& options = {}, const Context& context = {});
Shape pinv_shape(const Shape& a);
/// Reads `a` and, but for a half type, `inverse`.
void pinv_vjp(const ConstView& a, const ConstView& inverse, const ConstView& g, const View& ga,
              const PinvOptions& options = {}, const Context& context = {});

/// The int32 ranks, with the shape of the batch.
void matrix_rank(const ConstView& a, const View& rank, const PinvOptions& options = {},
                 const Context& context = {});
Array matrix_rank(const ConstView& a, const PinvOptions& options = {}, const Context& context = {});

}  // namespace lanewise
