// LU factorisation, a = p l u, of any m x n matrix.
//
// `lu` packs u with the part of l below its unit diagonal. Pivots are LAPACK's: int32 of shape
// (..., min(m, n)), where step i swapped rows i + 1 and pivots[i], counting from 1. Pivots outside
// [i + 1, m] are a `ValueError`. For `info`, see solve.h.
#pragma once

#include "lanewise/array.h"
#include "lanewise/flags.h"
#include "lanewise/solve.h"

namespace lanewise {

template <class T>
struct LuFactors {
  T lu, pivots;
};

struct LuFactorOptions {
  /// A singular matrix has a pivoted LU, so its zero pivot shows in `info` alone.
  /// Without pivoting a zero pivot is a failure.
  bool pivot = true;
  View info = {};
};

void lu_factor(const ConstView& a, const View& lu, const View& pivots,
               const LuFactorOptions& options = {}, const Context& context = {});
LuFactors<Array> lu_factor(const ConstView& a, const LuFactorOptions& options = {},
                           const Context& context = {});
LuFactors<Shape> lu_factor_shape(const Shape& a);
/// Reads `pivots` and `lu`, or for a half type `a`. A zero pivot gives NaN, as does one that is
/// only rounding and has rows below it. See lanewise.h on VJPs.
void lu_factor_vjp(const ConstView& a, const ConstView& lu, const ConstView& pivots,
                   const ConstView& g, const View& ga, const Context& context = {});

/// p is m x m, l is m x k and u is k x n, for k = min(m, n).
template <class T>
struct LuParts {
  T p, l, u;
};

/// An absent output is not computed.
void lu_unpack(const ConstView& lu, const ConstView& pivots, const View& p, const View& l,
               const View& u, const Context& context = {});
LuParts<Array> lu_unpack(const ConstView& lu, const ConstView& pivots, const Context& context = {});
LuParts<Shape> lu_unpack_shape(const Shape& lu, const Shape& pivots);
/// From the gradients of l and u, either of which may be absent. p is a constant.
void lu_unpack_vjp(const ConstView& gl, const ConstView& gu, const View& glu,
                   const Context& context = {});

struct LuSolveOptions {
  Trans trans = Trans::none;
  bool left = true;
  bool vector = false;
  View info = {};
};

/// Solves op(a) x = b from the factors of a square `a`.
void lu_solve(const ConstView& lu, const ConstView& pivots, const ConstView& b, const View& x,
              const LuSolveOptions& options = {}, const Context& context = {});
Array lu_solve(const ConstView& lu, const ConstView& pivots, const ConstView& b,
               const LuSolveOptions& options = {}, const Context& context = {});
Shape lu_solve_shape(const Shape& lu, const Shape& pivots, const Shape& b,
                     const LuSolveOptions& options = {});
/// Reads `b` only for the gradient of `lu`. Bad pivots give NaN.
void lu_solve_vjp(const ConstView& lu, const ConstView& pivots, const ConstView& b,
                  const ConstView& g, const SystemGradients& gradients,
                  const LuSolveOptions& options = {}, const Context& context = {});

}  // namespace lanewise
