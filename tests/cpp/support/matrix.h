// The tests' own matrix. Every element type is checked in one wide type, so nothing is a template.
#pragma once

#include <complex>
#include <initializer_list>
#include <limits>
#include <ostream>
#include <vector>

#include "lanewise/lanewise.h"

namespace lanewise::test {

using Value = std::complex<double>;

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Limits {
  double eps;  ///< LAPACK's: the unit roundoff, half the gap above 1
  double smallest_normal;
  double largest;

  [[nodiscard]] double smallest() const { return 2 * eps * smallest_normal; }
};
Limits limits(DType dtype);

/// One element of host memory. Storing rounds, and drops an imaginary part that has no room.
Value load(DType dtype, const void* element);
void store(DType dtype, void* element, Value value);

inline bool is_nan(Value value) { return std::isnan(value.real()) || std::isnan(value.imag()); }
inline double abs1(Value value) { return std::abs(value.real()) + std::abs(value.imag()); }
/// As `std::max`, but NaN wins.
inline double worse(double a, double b) { return std::isnan(a) || a > b ? a : b; }

class Matrix {
 public:
  Matrix() = default;
  Matrix(Index rows, Index cols, Value fill = 0);
  Matrix(std::initializer_list<std::initializer_list<Value>> rows);
  static Matrix identity(Index n);

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  [[nodiscard]] const std::vector<Value>& values() const { return values_; }
  Value& operator()(Index i, Index j) { return values_[i * cols_ + j]; }
  const Value& operator()(Index i, Index j) const { return values_[i * cols_ + j]; }

  /// Calls `visit(i, j, entry)`, which may change the entry.
  template <class Visit>
  void for_each(Visit visit) {
    for (Index i = 0; i < rows_; ++i) {
      for (Index j = 0; j < cols_; ++j) visit(i, j, (*this)(i, j));
    }
  }

  void swap_rows(Index i, Index other);
  /// Row i += factor * row `from` of `source`, from column `first` on.
  void add_to_row(Index i, Value factor, const Matrix& source, Index from, Index first = 0);

 private:
  Index rows_ = 0, cols_ = 0;
  std::vector<Value> values_;
};

std::ostream& operator<<(std::ostream& stream, const Matrix& a);
/// Equal values, with NaN equal to NaN.
bool operator==(const Matrix& a, const Matrix& b);
bool same_bits(const Matrix& a, const Matrix& b);
Index count_nan(const Matrix& a);
inline bool is_all_nan(const Matrix& a) { return count_nan(a) == std::ssize(a.values()); }

Matrix operator*(const Matrix& a, const Matrix& b);
Matrix operator*(Value factor, Matrix a);
Matrix operator+(Matrix a, const Matrix& b);
Matrix operator-(Matrix a, const Matrix& b);
Matrix transpose(const Matrix& a);
Matrix adjoint(const Matrix& a);
Matrix op(Trans trans, const Matrix& a);
Matrix absolute(Matrix a);
Matrix rounded(DType dtype, Matrix a);

/// One triangle, with `fill` in the other.
Matrix triangle_of(Matrix a, Triangle triangle, Value fill = 0);
Matrix with_diagonal(Matrix a, Value value);
Matrix diagonal_matrix(const std::vector<Value>& entries);
/// The Hermitian matrix that a triangle stands for.
Matrix hermitian(const Matrix& a, Triangle triangle);

/// The leading block.
Matrix leading(const Matrix& a, Index rows, Index cols);
Matrix column_of(const Matrix& a, Index j);

double frobenius_norm(const Matrix& a);
double column_norm(const Matrix& a, Index j);
double norm1(const Matrix& a);
double largest_entry(const Matrix& a);

/// The oracles. Pivots are a column of LAPACK's 1-based row swaps.
LuFactors<Matrix> lu_of(Matrix a);
LuParts<Matrix> unpacked(const Matrix& lu, const Matrix& pivots);
Matrix cholesky_of(const Matrix& a);
Matrix inverse_of(const Matrix& a);

}  // namespace lanewise::test
