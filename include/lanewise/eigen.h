// Hermitian eigenproblems, and functions of Hermitian matrices.
//
// Each reads one triangle, and ignores the imaginary part of the diagonal. A matrix fails as in
// solve.h, with an `info` of 1, if that holds NaN or infinity or the iteration does not converge.
// Gradients are Hermitian. See lanewise.h on VJPs.
#pragma once

#include "lanewise/array.h"
#include "lanewise/flags.h"
#include "lanewise/solve.h"

namespace lanewise {

struct EighOptions {
  /// If present, the problem is a v = b v diag(w) with vᴴ b v = I. It must be positive definite:
  /// `info` is n + k if its leading minor of order k is not.
  ConstView b = {};
  Triangle triangle = Triangle::lower;  ///< of `a` and of `b`
  View info = {};
};

/// The eigenvalues ascend, and those of `eigh` are real. The eigenvectors are columns. The first
/// largest entry of each is real and positive.
template <class T>
struct Eigenpairs {
  T eigenvalues = {}, eigenvectors = {};
};

void eigh(const ConstView& a, const View& eigenvalues, const View& eigenvectors,
          const EighOptions& options = {}, const Context& context = {});
Eigenpairs<Array> eigh(const ConstView& a, const EighOptions& options = {},
                       const Context& context = {});
Eigenpairs<Shape> eigh_shape(const Shape& a, const EighOptions& options = {});
/// Reads `results`, or for a half type `a` and `b`. Either part of `g` may be absent. Eigenvalues
/// that are equal but for rounding give NaN, unless their gradients are so too and those of their
/// vectors are zero.
void eigh_vjp(const ConstView& a, const Eigenpairs<ConstView>& results,
              const Eigenpairs<ConstView>& g, const SystemGradients& gradients,
              const EighOptions& options = {}, const Context& context = {});

/// The eigenvalues alone, which is faster. They equal those of `eigh` to within rounding.
void eigvalsh(const ConstView& a, const View& eigenvalues, const EighOptions& options = {},
              const Context& context = {});
Array eigvalsh(const ConstView& a, const EighOptions& options = {}, const Context& context = {});
Shape eigvalsh_shape(const Shape& a, const EighOptions& options = {});
/// Reads `a`, `b` and, but for a half type, `eigenvalues`.
void eigvalsh_vjp(const ConstView& a, const ConstView& eigenvalues, const ConstView& g,
                  const SystemGradients& gradients, const EighOptions& options = {},
                  const Context& context = {});

// v diag(f(w)) vᴴ, with the shape of `a`. An eigenvalue outside the domain of f gives an `info` of
// 2. Only the entries that are too large overflow. The VJPs are right where eigenvalues repeat.

struct HermitianOptions {
  Triangle triangle = Triangle::lower;
  View info = {};
};

/// An integer power takes eigenvalues of any sign, and if negative none that is zero. Other
/// negative powers need positive ones, and positive powers take those above -n eps ‖a‖ as at least
/// zero.
void powmh(const ConstView& a, double p, const View& power, const HermitianOptions& options = {},
           const Context& context = {});
Array powmh(const ConstView& a, double p, const HermitianOptions& options = {},
            const Context& context = {});
void powmh_vjp(const ConstView& a, double p, const ConstView& g, const View& ga,
               const HermitianOptions& options = {}, const Context& context = {});

/// Needs positive eigenvalues.
void logmh(const ConstView& a, const View& logarithm, const HermitianOptions& options = {},
           const Context& context = {});
Array logmh(const ConstView& a, const HermitianOptions& options = {}, const Context& context = {});
void logmh_vjp(const ConstView& a, const ConstView& g, const View& ga,
               const HermitianOptions& options = {}, const Context& context = {});

void expmh(const ConstView& a, const View& exponential, const HermitianOptions& options = {},
           const Context& context = {});
Array expmh(const ConstView& a, const HermitianOptions& options = {}, const Context& context = {});
void expmh_vjp(const ConstView& a, const ConstView& g, const View& ga,
               const HermitianOptions& options = {}, const Context& context = {});

/// The power 1/2.
void sqrtmh(const ConstView& a, const View& root, const HermitianOptions& options = {},
            const Context& context = {});
Array sqrtmh(const ConstView& a, const HermitianOptions& options = {}, const Context& context = {});
void sqrtmh_vjp(const ConstView& a, const ConstView& g, const View& ga,
                const HermitianOptions& options = {}, const Context& context = {});

}  // namespace lanewise
