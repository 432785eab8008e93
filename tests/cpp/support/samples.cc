#include "support/samples.h"

#include <algorithm>

namespace lanewise::test {
namespace {

/// This many leave no trace of the diagonal in a small matrix, and keep a large one cheap.
constexpr Index kReflections = 10;

double condition_of(Kind kind, DType dtype) {
  const double worst = 0.05 / limits(dtype).eps;  // LAPACK takes the gap above 1 for eps here
  if (kind == Kind::condition_worst) return worst;
  return kind == Kind::condition_root ? std::sqrt(worst) : 2;
}

/// Singular values in geometric progression, with a product of 1.
Matrix spectrum(Index rows, Index cols, double condition) {
  Matrix a(rows, cols);
  const Index last = std::min(rows, cols) - 1;
  for (Index i = 0; i <= last; ++i) {
    a(i, i) = last == 0 ? 1 : std::pow(condition, 0.5 - static_cast<double>(i) / last);
  }
  return a;
}

void shuffle_rows(Matrix& a, Random& random) {
  for (Index i = a.rows() - 1; i > 0; --i) a.swap_rows(i, random.below(i + 1));
}

/// q a, for the random unitary q that this state of `random` stands for.
Matrix rotated(Matrix a, DType dtype, Random random) {
  shuffle_rows(a, random);
  for (Index step = 0; step < std::min(a.rows(), kReflections); ++step) {
    Matrix v(a.rows(), 1);
    v.for_each([&](Index, Index, Value& entry) { entry = random.value(dtype); });
    const Matrix row = adjoint(v);
    const Matrix projection = row * a;
    const double factor = -2 / (row * v)(0, 0).real();
    for (Index i = 0; i < a.rows(); ++i) a.add_to_row(i, factor * v(i, 0), projection, 0);
  }
  return a;
}

Random fork(Random& random) { return Random(random.below(Index{1} << 62)); }

/// q a qᴴ for a Hermitian a, and a random unitary q.
Matrix similar(const Matrix& a, DType dtype, Random& random) {
  const Random q = fork(random);
  return rotated(adjoint(rotated(a, dtype, q)), dtype, q);
}

/// p a q for random unitary p and q.
Matrix equivalent(const Matrix& a, DType dtype, Random& random) {
  const Matrix half_way = rotated(adjoint(a), dtype, fork(random));
  return rotated(adjoint(half_way), dtype, fork(random));
}

/// A diagonal near 1 in modulus, and entries beside it that sum to well below that.
Matrix dominant(Index rows, Index cols, DType dtype, Random& random, bool positive) {
  Matrix a = uniform_matrix(rows, cols, dtype, random, 0.3 / std::sqrt(std::max(rows, cols)));
  for (Index i = 0; i < std::min(rows, cols); ++i) {
    const Value direction = positive ? 1 : random.value(dtype);
    a(i, i) = direction / std::abs(direction) * std::exp2(0.25 + 0.2 * random.real());
  }
  return a;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, Kind kind) {
  static constexpr std::array kNames = {"benign",          "diagonal",       "upper",
                                        "lower",           "condition_2",    "condition_root",
                                        "condition_worst", "near_underflow", "near_overflow"};
  return stream << kNames.at(static_cast<std::size_t>(kind));
}

double scale_of(Kind kind, DType dtype) {
  const double small = limits(dtype).smallest_normal / limits(dtype).eps / 8;
  if (kind == Kind::near_underflow) return small;
  return kind == Kind::near_overflow ? 1 / small : 1;
}

Matrix uniform_matrix(Index rows, Index cols, DType dtype, Random& random, double scale) {
  Matrix a(rows, cols);
  a.for_each([&](Index, Index, Value& entry) { entry = scale * random.value(dtype); });
  return rounded(dtype, std::move(a));
}

Matrix general_matrix(Kind kind, Index rows, Index cols, DType dtype, Random& random) {
  Matrix a;
  if (kind > Kind::lower) {
    a = scale_of(kind, dtype) *
        equivalent(spectrum(rows, cols, condition_of(kind, dtype)), dtype, random);
  } else {
    a = dominant(rows, cols, dtype, random, false);
    if (kind == Kind::benign) shuffle_rows(a, random);
    if (kind == Kind::diagonal || kind == Kind::upper) a = triangle_of(a, Triangle::upper);
    if (kind == Kind::diagonal || kind == Kind::lower) a = triangle_of(a, Triangle::lower);
  }
  return rounded(dtype, std::move(a));
}

Matrix positive_definite_matrix(Kind kind, Index n, DType dtype, Random& random) {
  Matrix a;
  if (kind > Kind::lower) {
    a = scale_of(kind, dtype) * similar(spectrum(n, n, condition_of(kind, dtype)), dtype, random);
  } else {
    a = dominant(n, n, dtype, random, true);
    if (kind == Kind::diagonal) a = triangle_of(a, Triangle::upper);
  }
  return rounded(dtype, hermitian(a, Triangle::lower));
}

Matrix hermitian_matrix(Kind kind, Index n, DType dtype, Random& random) {
  Matrix a;
  if (kind > Kind::lower) {
    a = spectrum(n, n, condition_of(kind, dtype));
    for (Index i = 0; i < n; ++i) a(i, i) *= random.below(2) == 0 ? 1 : -1;
    a = scale_of(kind, dtype) * similar(a, dtype, random);
  } else if (kind > Kind::diagonal) {
    a = uniform_matrix(n, n, dtype, random);
  } else {
    const double gap = 2.0 / std::max<Index>(n, 1);
    Matrix w(n, 1);
    for (Index i = 0; i < n; ++i) w(i, 0) = gap * (i + 0.5 + 0.1 * random.real()) - 1;
    shuffle_rows(w, random);
    a = uniform_matrix(n, n, dtype, random, kind == Kind::benign ? 0.2 * gap : 0);
    for (Index i = 0; i < n; ++i) a(i, i) = w(i, 0);
  }
  return rounded(dtype, hermitian(a, Triangle::lower));
}

Matrix separated_matrix(Kind kind, Index rows, Index cols, DType dtype, Random& random) {
  if (kind != Kind::benign) return general_matrix(kind, rows, cols, dtype, random);
  const Index k = std::min(rows, cols);
  const double gap = 1.0 / std::max<Index>(k, 1);
  Matrix s(k, 1);
  for (Index i = 0; i < k; ++i) s(i, 0) = 0.5 + gap * (i + 0.5 + 0.1 * random.real());
  shuffle_rows(s, random);
  Matrix a = uniform_matrix(rows, cols, dtype, random, 0.1 * gap);
  for (Index i = 0; i < k; ++i)
    a(i, i) = a(i, i) == 0.0 ? s(i, 0) : a(i, i) / std::abs(a(i, i)) * s(i, 0);
  shuffle_rows(a, random);
  return rounded(dtype, std::move(a));
}

Matrix with_singular_values(const std::vector<Value>& s, Index rows, Index cols, DType dtype,
                            Random& random, double scale) {
  Matrix a(rows, cols);
  for (Index i = 0; i < std::ssize(s); ++i) a(i, i) = s[i];
  return rounded(dtype, scale * equivalent(a, dtype, random));
}

Matrix with_eigenvalues(const std::vector<Value>& w, DType dtype, Random& random, double scale) {
  return rounded(dtype,
                 scale * hermitian(similar(diagonal_matrix(w), dtype, random), Triangle::lower));
}

}  // namespace lanewise::test
