// One number per matrix: determinants and condition numbers. Results have the batch's shape.
//
// A singular matrix is no failure here. One that was assumed to be positive definite and is not
// fails as in solve.h.
#pragma once

#include "lanewise/array.h"
#include "lanewise/flags.h"

namespace lanewise {

struct DetOptions {
  Assume assume = Assume::general;
  View info = {};  ///< as in solve.h; all zero unless the matrices are assumed positive definite
};

void det(const ConstView& a, const View& determinant, const DetOptions& options = {},
         const Context& context = {});
Array det(const ConstView& a, const DetOptions& options = {}, const Context& context = {});
Shape det_shape(const Shape& a);
/// Right also where `a` is singular or its determinant underflows. See lanewise.h on VJPs.
void det_vjp(const ConstView& a, const ConstView& g, const View& ga, const DetOptions& options = {},
             const Context& context = {});

/// det = sign exp(logabsdet). `logabsdet` is real; a singular matrix gives 0 and -inf.
struct SignedLog {
  Array sign, logabsdet;
};

void slogdet(const ConstView& a, const View& sign, const View& logabsdet,
             const DetOptions& options = {}, const Context& context = {});
SignedLog slogdet(const ConstView& a, const DetOptions& options = {}, const Context& context = {});
Shape slogdet_shape(const Shape& a);
/// Either incoming gradient may be absent. Reads `sign` only if it is complex and has one.
/// A singular matrix gives NaN, or zero if `g_sign` is absent and `g_logabsdet` is zero.
void slogdet_vjp(const ConstView& a, const ConstView& sign, const ConstView& g_sign,
                 const ConstView& g_logabsdet, const View& ga, const DetOptions& options = {},
                 const Context& context = {});

/// 1 / (‖a‖₁ ‖a⁻¹‖₁), real: 0 for a singular matrix. Exact up to 64 x 64, and above that possibly
/// LAPACK's estimate, which is never too small and seldom 3 times too large. It has no derivative.
void rcond(const ConstView& a, const View& reciprocal, const Context& context = {});
Array rcond(const ConstView& a, const Context& context = {});
Shape rcond_shape(const Shape& a);

}  // namespace lanewise
