// The general eigenproblem, the Schur decomposition, and the functions that follow from it.
//
// A matrix fails as in solve.h, with an `info` of 1, if it holds NaN or infinity or the iteration
// does not converge. A complex result has the `complex_type` of `a`. See lanewise.h on VJPs.
#pragma once

#include "lanewise/eigen.h"

namespace lanewise {

struct EigOptions {
  View info = {};
};

/// a v = v diag(w), with both results complex. The eigenvalues ascend by real part, and then by
/// imaginary part. The eigenvectors have unit length. A real matrix's eigenpairs are exactly real,
/// or exactly conjugate to others.
void eig(const ConstView& a, const View& eigenvalues, const View& eigenvectors,
         const EigOptions& options = {}, const Context& context = {});
Eigenpairs<Array> eig(const ConstView& a, const EigOptions& options = {},
                      const Context& context = {});
Eigenpairs<Shape> eig_shape(const Shape& a);
/// Reads `a` and, but for a half type, `results`. Either part of `g` may be absent. Eigenvalues
/// that are equal but for rounding give NaN, unless their vectors are independent and have no
/// gradient, and their own gradients are equal.
void eig_vjp(const ConstView& a, const Eigenpairs<ConstView>& results,
             const Eigenpairs<ConstView>& g, const View& ga, const Context& context = {});

/// The eigenvalues alone, which is faster.
void eigvals(const ConstView& a, const View& eigenvalues, const EigOptions& options = {},
             const Context& context = {});
Array eigvals(const ConstView& a, const EigOptions& options = {}, const Context& context = {});
Shape eigvals_shape(const Shape& a);
/// As `eig_vjp`.
void eigvals_vjp(const ConstView& a, const ConstView& eigenvalues, const ConstView& g,
                 const View& ga, const Context& context = {});

struct SchurOptions {
  SchurOutput output = SchurOutput::real;  ///< a complex matrix's factors are complex either way
  View info = {};
};

/// a = z t zᴴ, with z unitary and t upper triangular. But a real t has a block [p q; r p] with
/// q r < 0 on its diagonal for each pair of complex eigenvalues. They come in no particular order.
template <class T>
struct SchurFactors {
  T t = {}, z = {};
};

/// Both factors have the shape of `a`. They are not unique, and have no derivative.
void schur(const ConstView& a, const View& t, const View& z, const SchurOptions& options = {},
           const Context& context = {});
SchurFactors<Array> schur(const ConstView& a, const SchurOptions& options = {},
                          const Context& context = {});

/// The principal square root and logarithm, with the shape and the type of `a`. `info` is 2 if
/// there is none: if `a` is real and has a negative eigenvalue, if it is singular for a logarithm,
/// or if its zero eigenvalues are defective for a root.
void sqrtm(const ConstView& a, const View& root, const EigOptions& options = {},
           const Context& context = {});
Array sqrtm(const ConstView& a, const EigOptions& options = {}, const Context& context = {});
/// Reads `root` or, for a half type, `a`.
void sqrtm_vjp(const ConstView& a, const ConstView& root, const ConstView& g, const View& ga,
               const Context& context = {});

void logm(const ConstView& a, const View& logarithm, const EigOptions& options = {},
          const Context& context = {});
Array logm(const ConstView& a, const EigOptions& options = {}, const Context& context = {});
void logm_vjp(const ConstView& a, const ConstView& g, const View& ga, const Context& context = {});

}  // namespace lanewise
