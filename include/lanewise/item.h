// What the lambda of a fused function computes with: one item of a batch, which is an array of up
// to 4 axes. The functions here record steps, and mean what NumPy's of the same names do. They are
// found by their arguments, so call them without a namespace.
#pragma once

#include <complex>
#include <functional>
#include <optional>
#include <vector>

#include "lanewise/cholesky.h"
#include "lanewise/det.h"
#include "lanewise/eigen.h"
#include "lanewise/least_squares.h"
#include "lanewise/lu.h"
#include "lanewise/matmul.h"
#include "lanewise/qr.h"
#include "lanewise/schur.h"
#include "lanewise/solve.h"
#include "lanewise/svd.h"

namespace lanewise {
class Recording;

namespace items {

/// It is valid only while its function is being traced. Any later use throws `ValueError`.
class Item {
 public:
  Item() = default;  ///< absent

  /// Constants, which widen nothing. A view is read at once, from host memory.
  // NOLINTBEGIN(*-explicit-*)
  Item(double number);
  Item(std::complex<double> number);
  Item(const ConstView& values);
  Item(const View& values) : Item(ConstView(values)) {}
  // NOLINTEND(*-explicit-*)

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] Shape shape() const;
  /// That of the arithmetic, so never a half type. Pivots and ranks are int32 until they enter
  /// some, which is then real. That on int64 is exact, and wraps round.
  [[nodiscard]] DType dtype() const { return dtype_; }

  /// Negative positions and axes count from the end.
  [[nodiscard]] Item operator[](Index i) const { return at(0, i); }
  [[nodiscard]] Item operator()(Index i, Index j) const { return at(0, i)[j]; }
  [[nodiscard]] Item at(int axis, Index position) const;
  /// `count` entries of an axis from `start`, `step` apart.
  [[nodiscard]] Item sliced(int axis, Index start, Index count, Index step = 1) const;
  /// One length may be -1.
  [[nodiscard]] Item reshaped(const Shape& shape) const;
  [[nodiscard]] Item broadcast_to(const Shape& shape) const;
  /// With its last two axes swapped.
  [[nodiscard]] Item transposed() const;
  [[nodiscard]] Item conjugated() const;
  [[nodiscard]] Item adjoint() const { return transposed().conjugated(); }
  /// As NumPy converts. A half type only rounds, and gives float32.
  [[nodiscard]] Item astype(DType dtype) const;

  /// Whether the two are one value of one trace.
  [[nodiscard]] bool is(const Item& other) const;

 private:
  friend class lanewise::Recording;

  std::uint64_t recording_ = 0;
  int node_ = -1, rank_ = 0;
  std::array<Index, 4> lengths_ = {};
  bool is_transposed_ = false, is_conjugated_ = false, is_weak_ = false;
  DType dtype_ = DType::float32;
};

// Entry by entry, with broadcasting. Truth is 1 or 0, and whatever is not 0 is true.

// clang-format off
#define LANEWISE_FOR_EACH_UNARY_ITEM_FUNCTION(X) \
  X(abs) X(sign) X(real) X(imag) X(sqrt) X(exp) X(log) X(sin) X(cos) X(tan) X(sinh) X(cosh) \
  X(tanh) LANEWISE_FOR_EACH_REAL_UNARY_ITEM_FUNCTION(X)
#define LANEWISE_FOR_EACH_REAL_UNARY_ITEM_FUNCTION(X) \
  X(floor) X(rint) X(cbrt) X(expm1) X(log2) X(log10) X(log1p) X(arcsin) X(arccos) X(arctan) \
  X(arcsinh) X(arccosh) X(arctanh) X(erf) X(erfc)
// clang-format on
#define LANEWISE_FOR_EACH_REAL_BINARY_ITEM_FUNCTION(X) \
  X(remainder) X(floor_divide) X(arctan2) X(hypot) X(copysign) X(nextafter) X(minimum) X(maximum)

#define LANEWISE_DECLARE_UNARY(name) Item name(const Item& x);
#define LANEWISE_DECLARE_BINARY(name) Item name(const Item& x, const Item& y);
LANEWISE_FOR_EACH_UNARY_ITEM_FUNCTION(LANEWISE_DECLARE_UNARY)
LANEWISE_FOR_EACH_REAL_BINARY_ITEM_FUNCTION(LANEWISE_DECLARE_BINARY)
#undef LANEWISE_DECLARE_UNARY
#undef LANEWISE_DECLARE_BINARY

Item operator-(const Item& x);
Item operator+(const Item& x, const Item& y);
Item operator-(const Item& x, const Item& y);
Item operator*(const Item& x, const Item& y);  ///< not the product of matrices, which is `matmul`
Item operator/(const Item& x, const Item& y);
Item power(const Item& x, const Item& y);
Item power(const Item& x, double y);
Item complex(const Item& re, const Item& im);

Item operator<(const Item& x, const Item& y);
Item operator<=(const Item& x, const Item& y);
Item operator==(const Item& x, const Item& y);
inline Item operator>(const Item& x, const Item& y) { return y < x; }
inline Item operator>=(const Item& x, const Item& y) { return y <= x; }
inline Item operator!=(const Item& x, const Item& y) { return 1.0 - (x == y); }
/// What it drops adds nothing to a derivative, and cannot fail the item, even if it is NaN.
Item where(const Item& condition, const Item& yes, const Item& no);
inline Item clip(const Item& x, const Item& least, const Item& most) {
  return minimum(maximum(x, least), most);
}

// Along an axis, or over all.

using Axis = std::optional<int>;
Item sum(const Item& x, Axis axis = {});
Item prod(const Item& x, Axis axis = {});
Item max(const Item& x, Axis axis = {});
Item min(const Item& x, Axis axis = {});
/// The root of the sum of squares, which does not overflow. Its gradient at zero is zero.
Item norm(const Item& x, Axis axis = {});

// Parts and wholes.

/// A strided view of x's entries, which are numbered in row-major order.
Item window(const Item& x, Index start, const Shape& shape, const Strides& strides);
/// x with such a view, of y's shape, replaced by y. It may show no entry twice.
Item update(const Item& x, const Item& y, Index start, const Strides& strides);
/// The entries with these numbers. One that is out of range gives zero.
Item take(const Item& x, const Item& indices);
/// Zeros of this shape, to which each entry of x is added at its index, if that is in range.
Item scatter_add(const Item& x, const Item& indices, const Shape& shape);
Item concatenate(const std::vector<Item>& parts, int axis = 0);
Item stack(const std::vector<Item>& parts, int axis = 0);
Item diagonal(const Item& a, Index offset = 0);
/// The matrix with this diagonal, or the diagonal of this matrix.
Item diag(const Item& x, Index offset = 0);
Item tril(const Item& a, Index offset = 0);
Item triu(const Item& a, Index offset = 0);
inline Item trace(const Item& a, Index offset = 0) { return sum(diagonal(a, offset)); }
Item outer(const Item& x, const Item& y);
/// Along the last axis, which has three entries.
Item cross(const Item& x, const Item& y);

// Derivatives.

Item stop_gradient(const Item& x);
using ItemFunction = std::function<Item(const std::vector<Item>&)>;
/// value(operands), with the derivatives of surrogate(operands). They may use no other items.
Item custom_rule(const ItemFunction& value, const ItemFunction& surrogate,
                 const std::vector<Item>& operands);

// The operations, with the options of their headers. The members that are views must be absent.

Item matmul(const Item& a, const Item& b, const MatmulOptions& options = {});
Item matvec(const Item& a, const Item& x, const MatvecOptions& options = {});
Item inv(const Item& a, const InvOptions& options = {});
Item solve(const Item& a, const Item& b, const SolveOptions& options = {});
Item solve_triangular(const Item& a, Triangle triangle, const Item& b,
                      const SolveTriangularOptions& options = {});
LuFactors<Item> lu_factor(const Item& a, const LuFactorOptions& options = {});
LuParts<Item> lu_unpack(const Item& lu, const Item& pivots);
Item lu_solve(const Item& lu, const Item& pivots, const Item& b,
              const LuSolveOptions& options = {});
Item cholesky(const Item& a, const CholeskyOptions& options = {});
Item cholesky_solve(const Item& factor, const Item& b, const CholeskySolveOptions& options = {});
Item det(const Item& a, const DetOptions& options = {});
/// The sign, and the logarithm of the modulus.
std::pair<Item, Item> slogdet(const Item& a, const DetOptions& options = {});
Item rcond(const Item& a);
Eigenpairs<Item> eigh(const Item& a, const EighOptions& options = {}, const Item& b = {});
Item eigvalsh(const Item& a, const EighOptions& options = {}, const Item& b = {});
Eigenpairs<Item> eig(const Item& a);
Item eigvals(const Item& a);
SchurFactors<Item> schur(const Item& a, const SchurOptions& options = {});
Item sqrtm(const Item& a);
Item logm(const Item& a);
Item solve_sylvester(const Item& a, const Item& b, const Item& q);
Item solve_continuous_lyapunov(const Item& a, const Item& q);
Item solve_discrete_lyapunov(const Item& a, const Item& q);
Item solve_continuous_are(const Item& a, const Item& b, const Item& q, const Item& r);
Item solve_discrete_are(const Item& a, const Item& b, const Item& q, const Item& r);
Item powmh(const Item& a, double p, const HermitianOptions& options = {});
Item logmh(const Item& a, const HermitianOptions& options = {});
Item expmh(const Item& a, const HermitianOptions& options = {});
Item sqrtmh(const Item& a, const HermitianOptions& options = {});
Item expm(const Item& a);
QrFactors<Item> qr(const Item& a, const QrOptions& options = {});
SvdFactors<Item> svd(const Item& a, const SvdOptions& options = {});
Item svdvals(const Item& a);
PolarFactors<Item> polar(const Item& a, const PolarOptions& options = {});
LeastSquares<Item> lstsq(const Item& a, const Item& b, const LstsqOptions& options = {});
Item pinv(const Item& a, const PinvOptions& options = {});
Item matrix_rank(const Item& a, const PinvOptions& options = {});

}  // namespace items

using items::Item;

}  // namespace lanewise
