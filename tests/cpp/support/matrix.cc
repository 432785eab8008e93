#include "support/matrix.h"

#include <algorithm>
#include <cfloat>
#include <cstring>

namespace lanewise::test {
namespace {

template <class T>
T read(const void* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

template <class T>
void write(void* element, T value) {
  std::memcpy(element, &value, sizeof value);
}

/// `std::abs`, without the cost of `hypot` where squares are safe.
double modulus(Value value) {
  const double size = abs1(value);
  if (value.imag() == 0) return size;
  if (size < 1e-100 || size > 1e100) return std::abs(value);
  return std::sqrt(value.real() * value.real() + value.imag() * value.imag());
}

}  // namespace

Limits limits(DType dtype) {
  switch (real_type(dtype)) {
    case DType::float16: return {0x1p-11, 0x1p-14, 65504};
    case DType::bfloat16: return {0x1p-8, FLT_MIN, 0x1.FEp127};
    case DType::float32: return {0x1p-24, FLT_MIN, FLT_MAX};
    default: return {0x1p-53, DBL_MIN, DBL_MAX};
  }
}

Value load(DType dtype, const void* element) {
  switch (dtype) {
    case DType::float32: return read<float>(element);
    case DType::float64: return read<double>(element);
    case DType::complex64: return read<std::complex<float>>(element);
    case DType::complex128: return read<Value>(element);
    case DType::float16: return static_cast<float>(read<Float16>(element));
    case DType::bfloat16: return static_cast<float>(read<BFloat16>(element));
    default: return read<std::int32_t>(element);
  }
}

void store(DType dtype, void* element, Value value) {
  const auto narrow = static_cast<float>(value.real());
  switch (dtype) {
    case DType::float32: write(element, narrow); break;
    case DType::float64: write(element, value.real()); break;
    case DType::complex64: write(element, std::complex<float>(value)); break;
    case DType::complex128: write(element, value); break;
    case DType::float16: write(element, Float16(narrow)); break;
    case DType::bfloat16: write(element, BFloat16(narrow)); break;
    default: write(element, static_cast<std::int32_t>(value.real()));
  }
}

Matrix::Matrix(Index rows, Index cols, Value fill)
    : rows_(rows), cols_(cols), values_(static_cast<std::size_t>(rows * cols), fill) {}

Matrix::Matrix(std::initializer_list<std::initializer_list<Value>> rows)
    : rows_(std::ssize(rows)), cols_(std::ssize(*rows.begin())) {
  for (const auto& row : rows) values_.insert(values_.end(), row);
}

Matrix Matrix::identity(Index n) { return with_diagonal(Matrix(n, n), 1); }

void Matrix::swap_rows(Index i, Index other) {
  for (Index j = 0; j < cols_; ++j) std::swap((*this)(i, j), (*this)(other, j));
}

// Nearly all of the tests' own time is spent here, on data that is known to be in bounds.
__attribute__((no_sanitize("address", "undefined", "thread"))) void Matrix::add_to_row(
    Index i, Value factor, const Matrix& source, Index from, Index first) {
  auto* to = reinterpret_cast<double*>(values_.data() + i * cols_);
  const auto* row = reinterpret_cast<const double*>(source.values_.data() + from * cols_);
  const double re = factor.real();
  const double im = factor.imag();
  for (Index j = 2 * first; j < 2 * cols_; j += 2) {
    const double x = row[j];
    const double y = row[j + 1];
    to[j] += re * x - im * y;
    to[j + 1] += re * y + im * x;
  }
}

std::ostream& operator<<(std::ostream& stream, const Matrix& a) {
  constexpr Index kShown = 8;
  stream << a.rows() << " x " << a.cols();
  for (Index i = 0; i < std::min(a.rows(), kShown); ++i) {
    stream << "\n ";
    for (Index j = 0; j < std::min(a.cols(), kShown); ++j) {
      if (a(i, j).imag() == 0) {
        stream << ' ' << a(i, j).real();
      } else {
        stream << ' ' << a(i, j);
      }
    }
  }
  return stream;
}

bool operator==(const Matrix& a, const Matrix& b) {
  const auto equal = [](Value x, Value y) { return x == y || (is_nan(x) && is_nan(y)); };
  return a.rows() == b.rows() && std::ranges::equal(a.values(), b.values(), equal);
}

bool same_bits(const Matrix& a, const Matrix& b) {
  return std::ranges::equal(std::as_bytes(std::span(a.values())),
                            std::as_bytes(std::span(b.values())));
}

Index count_nan(const Matrix& a) { return std::ranges::count_if(a.values(), is_nan); }

Matrix operator*(const Matrix& a, const Matrix& b) {
  Matrix c(a.rows(), b.cols());
  const bool finite = std::isfinite(largest_entry(b));
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index k = 0; k < a.cols(); ++k) {
      if (a(i, k) != 0.0 || !finite) c.add_to_row(i, a(i, k), b, k);
    }
  }
  return c;
}

Matrix operator*(Value factor, Matrix a) {
  a.for_each([&](Index, Index, Value& entry) { entry *= factor; });
  return a;
}

Matrix operator+(Matrix a, const Matrix& b) {
  a.for_each([&](Index i, Index j, Value& entry) { entry += b(i, j); });
  return a;
}

Matrix operator-(Matrix a, const Matrix& b) {
  a.for_each([&](Index i, Index j, Value& entry) { entry -= b(i, j); });
  return a;
}

Matrix transpose(const Matrix& a) {
  Matrix result(a.cols(), a.rows());
  result.for_each([&](Index i, Index j, Value& entry) { entry = a(j, i); });
  return result;
}

Matrix adjoint(const Matrix& a) {
  Matrix result = transpose(a);
  result.for_each([](Index, Index, Value& entry) { entry = std::conj(entry); });
  return result;
}

Matrix op(Trans trans, const Matrix& a) {
  if (trans == Trans::none) return a;
  return trans == Trans::transpose ? transpose(a) : adjoint(a);
}

Matrix absolute(Matrix a) {
  a.for_each([](Index, Index, Value& entry) { entry = modulus(entry); });
  return a;
}

Matrix rounded(DType dtype, Matrix a) {
  a.for_each([&](Index, Index, Value& entry) {
    Value room;
    store(dtype, &room, entry);
    entry = load(dtype, &room);
  });
  return a;
}

Matrix triangle_of(Matrix a, Triangle triangle, Value fill) {
  a.for_each([&](Index i, Index j, Value& entry) {
    if (triangle == Triangle::lower ? i < j : i > j) entry = fill;
  });
  return a;
}

Matrix with_diagonal(Matrix a, Value value) {
  for (Index i = 0; i < std::min(a.rows(), a.cols()); ++i) a(i, i) = value;
  return a;
}

Matrix diagonal_matrix(const std::vector<Value>& entries) {
  Matrix a(std::ssize(entries), std::ssize(entries));
  for (Index i = 0; i < a.rows(); ++i) a(i, i) = entries[i];
  return a;
}

Matrix hermitian(const Matrix& a, Triangle triangle) {
  Matrix result = with_diagonal(triangle_of(a, triangle), 0);
  result = result + adjoint(result);
  for (Index i = 0; i < a.rows(); ++i) result(i, i) = a(i, i).real();
  return result;
}

Matrix leading(const Matrix& a, Index rows, Index cols) {
  Matrix block(rows, cols);
  block.for_each([&](Index i, Index j, Value& entry) { entry = a(i, j); });
  return block;
}

Matrix column_of(const Matrix& a, Index j) {
  Matrix column(a.rows(), 1);
  column.for_each([&](Index i, Index, Value& entry) { entry = a(i, j); });
  return column;
}

double frobenius_norm(const Matrix& a) {
  const double unit = largest_entry(a);
  if (unit == 0) return 0;
  double squares = 0;
  for (const Value entry : a.values()) squares += std::norm(entry / unit);
  return unit * std::sqrt(squares);
}

double column_norm(const Matrix& a, Index j) {
  double sum = 0;
  for (Index i = 0; i < a.rows(); ++i) sum += modulus(a(i, j));
  return sum;
}

double norm1(const Matrix& a) {
  double norm = 0;
  for (Index j = 0; j < a.cols(); ++j) norm = worse(norm, column_norm(a, j));
  return norm;
}

double largest_entry(const Matrix& a) {
  double largest = 0;
  for (const Value entry : a.values()) largest = worse(largest, abs1(entry));
  return largest;
}

LuFactors<Matrix> lu_of(Matrix a) {
  Matrix pivots(std::min(a.rows(), a.cols()), 1);
  for (Index k = 0; k < pivots.rows(); ++k) {
    Index best = k;
    for (Index i = k + 1; i < a.rows(); ++i) {
      if (abs1(a(i, k)) > abs1(a(best, k))) best = i;
    }
    pivots(k, 0) = static_cast<double>(best + 1);
    a.swap_rows(k, best);
    for (Index i = k + 1; i < a.rows() && a(k, k) != 0.0; ++i) {
      a(i, k) /= a(k, k);
      a.add_to_row(i, -a(i, k), a, k, k + 1);
    }
  }
  return {std::move(a), std::move(pivots)};
}

LuParts<Matrix> unpacked(const Matrix& lu, const Matrix& pivots) {
  const Index steps = pivots.rows();
  Matrix p = Matrix::identity(lu.rows());
  for (Index k = steps - 1; k >= 0; --k) p.swap_rows(k, std::lround(pivots(k, 0).real()) - 1);
  Matrix l(lu.rows(), steps);
  Matrix u(steps, lu.cols());
  l.for_each([&](Index i, Index j, Value& entry) { entry = lu(i, j); });
  u.for_each([&](Index i, Index j, Value& entry) { entry = lu(i, j); });
  return {p, with_diagonal(triangle_of(l, Triangle::lower), 1), triangle_of(u, Triangle::upper)};
}

Matrix cholesky_of(const Matrix& a) {
  Matrix u = a;
  for (Index k = 0; k < u.rows(); ++k) {
    const double root = std::sqrt(u(k, k).real());
    u(k, k) = root;
    for (Index j = k + 1; j < u.cols(); ++j) u(k, j) /= root;
    for (Index i = k + 1; i < u.rows(); ++i) u.add_to_row(i, -std::conj(u(k, i)), u, k, i);
  }
  return adjoint(triangle_of(u, Triangle::upper));
}

Matrix inverse_of(const Matrix& a) {
  const auto [lu, pivots] = lu_of(a);
  const Index n = a.rows();
  Matrix x = transpose(unpacked(lu, pivots).p);
  for (Index i = 0; i < n; ++i) {
    for (Index k = 0; k < i; ++k) x.add_to_row(i, -lu(i, k), x, k);
  }
  for (Index i = n - 1; i >= 0; --i) {
    for (Index k = i + 1; k < n; ++k) x.add_to_row(i, -lu(i, k), x, k);
    const Value reciprocal = 1.0 / lu(i, i);
    for (Index j = 0; j < n; ++j) x(i, j) *= reciprocal;
  }
  return x;
}

}  // namespace lanewise::test
