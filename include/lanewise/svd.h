// The singular value and polar decompositions of m x n matrices.
//
// A matrix fails as in solve.h, with an `info` of 1, if it holds NaN or infinity or the iteration
// does not converge. See lanewise.h on VJPs.
#pragma once

#include "lanewise/array.h"

namespace lanewise {

struct SvdOptions {
  bool full_matrices = false;  ///< u and vh are square; otherwise there are min(m, n) vectors
  /// For real square matrices: u and vh have a determinant of 1, and the last value has the sign of
  /// the determinant of `a`.
  bool rotation = false;
  View info = {};
};

/// a = u diag(s) vh, with s real and descending. The first largest entry in each row of vh is real
/// and positive, unless `rotation` has turned the last.
template <class T>
struct SvdFactors {
  T u = {}, s = {}, vh = {};
};

void svd(const ConstView& a, const View& u, const View& s, const View& vh,
         const SvdOptions& options = {}, const Context& context = {});
SvdFactors<Array> svd(const ConstView& a, const SvdOptions& options = {},
                      const Context& context = {});
SvdFactors<Shape> svd_shape(const Shape& a, const SvdOptions& options = {});
/// Reads `results`, or for a half type `a`. Any part of `g` may be absent. Ties are as for
/// `eigh_vjp`. A value of zero gives NaN if it has a gradient, or if its vector on the longer side
/// has, except that a real square may have one such. The full matrices of a rectangle are not
/// unique, so those throw `std::logic_error`.
void svd_vjp(const ConstView& a, const SvdFactors<ConstView>& results,
             const SvdFactors<ConstView>& g, const View& ga, const SvdOptions& options = {},
             const Context& context = {});

struct SvdvalsOptions {
  View info = {};
};

/// The singular values alone, which is faster. They equal those of `svd` to within rounding.
void svdvals(const ConstView& a, const View& s, const SvdvalsOptions& options = {},
             const Context& context = {});
Array svdvals(const ConstView& a, const SvdvalsOptions& options = {}, const Context& context = {});
Shape svdvals_shape(const Shape& a);
/// Reads `a` and, but for a half type, `s`.
void svdvals_vjp(const ConstView& a, const ConstView& s, const ConstView& g, const View& ga,
                 const Context& context = {});

struct PolarOptions {
  bool rotation = false;  ///< as for `svd`: u has a determinant of 1, and p may be indefinite
  View info = {};
};

/// a = u p, where u is m x n with orthonormal columns or rows, and p is Hermitian and positive
/// semidefinite.
template <class T>
struct PolarFactors {
  T u = {}, p = {};
};

void polar(const ConstView& a, const View& u, const View& p, const PolarOptions& options = {},
           const Context& context = {});
PolarFactors<Array> polar(const ConstView& a, const PolarOptions& options = {},
                          const Context& context = {});
PolarFactors<Shape> polar_shape(const Shape& a);
/// Reads `results`, or for a half type `a`. It is right where singular values repeat. It is NaN if,
/// but for rounding, two sum to zero, or one is zero and `a` is not a real square.
void polar_vjp(const ConstView& a, const PolarFactors<ConstView>& results,
               const PolarFactors<ConstView>& g, const View& ga, const PolarOptions& options = {},
               const Context& context = {});

}  // namespace lanewise
