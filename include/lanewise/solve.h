// Linear systems and inverses. Batch axes broadcast as in NumPy, and an output may overlap any
// input.
//
// A matrix that fails gets a result of NaN. The call then throws `LinAlgError`, unless `info` is
// given: int32 of the result's batch shape, which receives 0, or the 1-based position of a pivot
// that is zero or lost in rounding, or of the first leading minor that is not positive definite.
#pragma once

#include "lanewise/array.h"
#include "lanewise/flags.h"

namespace lanewise {

struct InvOptions {
  Assume assume = Assume::general;
  View info = {};
};

void inv(const ConstView& a, const View& inverse, const InvOptions& options = {},
         const Context& context = {});
Array inv(const ConstView& a, const InvOptions& options = {}, const Context& context = {});
Shape inv_shape(const Shape& a);
/// Reads `inverse`, or for a half type `a`. See lanewise.h on VJPs.
void inv_vjp(const ConstView& a, const ConstView& inverse, const ConstView& g, const View& ga,
             const InvOptions& options = {}, const Context& context = {});

/// What `solve` keeps for `solve_vjp`: factors of the `compute_type`, and int32 pivots.
template <class T>
struct SavedFactors {
  T factors = {}, pivots = {};
};

/// Where a solver's VJP writes. One that is absent costs nothing.
struct SystemGradients {
  View a = {};  ///< of the first operand: the matrix, or its factors
  View b = {};
};

struct SolveOptions {
  Assume assume = Assume::general;
  Trans trans = Trans::none;
  bool left = true;     ///< false solves x op(a) = b
  bool vector = false;  ///< b is a stack of vectors (..., n); a 1-D b always is one
  View info = {};
  /// If present, they receive the factors that spare `solve_vjp` a second factorisation.
  SavedFactors<View> saved = {};
};

/// Solves op(a) x = b. An `a` that several systems share is factored once.
void solve(const ConstView& a, const ConstView& b, const View& x, const SolveOptions& options = {},
           const Context& context = {});
Array solve(const ConstView& a, const ConstView& b, const SolveOptions& options = {},
            const Context& context = {});
Shape solve_shape(const Shape& a, const Shape& b, const SolveOptions& options = {});
/// These are empty for matrices so small that factoring them again is faster.
SavedFactors<Shape> solve_saved_shape(const Shape& a, const SolveOptions& options = {});
/// Reads `a`, and for its gradient `x`, or for a half type `b`. `saved` may be absent.
void solve_vjp(const ConstView& a, const ConstView& b, const ConstView& x,
               const SavedFactors<ConstView>& saved, const ConstView& g,
               const SystemGradients& gradients, const SolveOptions& options = {},
               const Context& context = {});

struct SolveTriangularOptions {
  bool unit_diagonal = false;  ///< the diagonal is taken to be 1, and is not read
  Trans trans = Trans::none;
  bool left = true;
  bool vector = false;
  View info = {};
};

/// Solves op(a) x = b, reading one triangle of `a`.
void solve_triangular(const ConstView& a, Triangle triangle, const ConstView& b, const View& x,
                      const SolveTriangularOptions& options = {}, const Context& context = {});
Array solve_triangular(const ConstView& a, Triangle triangle, const ConstView& b,
                       const SolveTriangularOptions& options = {}, const Context& context = {});
Shape solve_triangular_shape(const Shape& a, const Shape& b,
                             const SolveTriangularOptions& options = {});
/// Reads what `solve_vjp` does.
void solve_triangular_vjp(const ConstView& a, Triangle triangle, const ConstView& b,
                          const ConstView& x, const ConstView& g, const SystemGradients& gradients,
                          const SolveTriangularOptions& options = {}, const Context& context = {});

}  // namespace lanewise
