// Products. Batch axes broadcast as in NumPy, and an output may overlap any input.
#pragma once

#include <complex>

#include "lanewise/array.h"
#include "lanewise/flags.h"

namespace lanewise {

struct MatmulOptions {
  Trans trans_a = Trans::none;
  Trans trans_b = Trans::none;
  std::complex<double> alpha = 1;  ///< must be real for real operands
  ConstView add = {};              ///< broadcasts with the product, but widens no matrix axis
};

/// c = alpha op(a) op(b) + add. A 1-D operand is a vector, as in NumPy, and is not transposed.
void matmul(const ConstView& a, const ConstView& b, const View& c,
            const MatmulOptions& options = {}, const Context& context = {});
Array matmul(const ConstView& a, const ConstView& b, const MatmulOptions& options = {},
             const Context& context = {});
Shape matmul_shape(const Shape& a, const Shape& b, const MatmulOptions& options = {});

/// Where a product's VJP writes. One that is absent costs nothing. `b` is also for `matvec`'s x.
struct ProductGradients {
  View a = {}, b = {}, add = {};
};

/// Reads `b` only for the gradient of `a`, and `a` only for that of `b`. See lanewise.h on VJPs.
void matmul_vjp(const ConstView& a, const ConstView& b, const ConstView& g,
                const ProductGradients& gradients, const MatmulOptions& options = {},
                const Context& context = {});

struct MatvecOptions {
  Trans trans = Trans::none;
  std::complex<double> alpha = 1;
  ConstView add = {};
};

/// y = alpha op(a) x + add, where x is a stack of vectors (..., n).
void matvec(const ConstView& a, const ConstView& x, const View& y,
            const MatvecOptions& options = {}, const Context& context = {});
Array matvec(const ConstView& a, const ConstView& x, const MatvecOptions& options = {},
             const Context& context = {});
Shape matvec_shape(const Shape& a, const Shape& x, const MatvecOptions& options = {});
void matvec_vjp(const ConstView& a, const ConstView& x, const ConstView& g,
                const ProductGradients& gradients, const MatvecOptions& options = {},
                const Context& context = {});

}  // namespace lanewise
