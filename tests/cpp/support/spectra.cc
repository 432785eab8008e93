#include "support/spectra.h"

#include <algorithm>

namespace lanewise::test {
namespace {

/// Wilkinson's matrices of one order along the diagonal, with `glue` between them.
Matrix glued_wilkinson(Index n, Index order, double glue) {
  Matrix a(n, n);
  for (Index i = 0; i < n; ++i) {
    a(i, i) = std::abs(static_cast<double>(i % order) - (order - 1) / 2.0);
    if (i > 0) a(i, i - 1) = a(i - 1, i) = i % order == 0 ? glue : 1;
  }
  return a;
}

}  // namespace

std::vector<Matrix> hard_hermitian_matrices(Index n, DType dtype, Random& random) {
  const Limits range = limits(dtype);
  const double eps = range.eps;
  const auto last = static_cast<double>(std::max<Index>(n - 1, 1));
  std::vector<Matrix> all;
  const auto add_dense = [&](auto eigenvalue, double scale = 1) {
    std::vector<Value> w(n);
    for (Index i = 0; i < n; ++i) w[i] = static_cast<double>(eigenvalue(i));
    all.push_back(with_eigenvalues(w, dtype, random, scale));
  };
  const auto add_entrywise = [&](auto entry) {
    Matrix a(n, n);
    a.for_each([&](Index i, Index j, Value& x) { x = entry(i, j); });
    all.push_back(rounded(dtype, hermitian(a, Triangle::lower)));
  };

  const auto even = [&](Index i) { return 1 - 2 * i / last; };
  add_dense(even);
  add_dense([&](Index i) { return std::pow(eps, i / last) * (i % 2 == 0 ? 1 : -1); });
  add_dense([&](Index i) { return 1 + 2 * eps * i; });
  add_dense([&](Index i) { return i == 0 ? 1 : eps; });
  add_dense([&](Index i) { return i % 2 + std::sqrt(eps) * i / last; });
  add_dense([](Index i) { return i % 3; });
  add_dense([&](Index i) { return i < n / 2 ? 0 : 1 + i / last; });
  add_dense([](Index) { return 0; });
  add_dense(even, range.largest / 4);
  // Subnormal entries have lost digits, but the eigenvalues must not.
  add_dense(even, 16 * range.smallest_normal);

  all.push_back(rounded(dtype, glued_wilkinson(n, n, 1)));
  all.push_back(
      rounded(dtype, glued_wilkinson(n, std::min<Index>(21, (n + 1) / 2), std::sqrt(eps))));
  add_entrywise([](Index i, Index j) { return i == j ? 1.0 : 0.0; });
  add_entrywise([](Index i, Index j) { return i % 3 == 0 && j % 3 == 0 ? 1.0 : 0.0; });
  // A zero diagonal, where a shift has no side to choose, and every vector has tied entries.
  add_entrywise([&](Index i, Index j) {
    return i != j + 1 ? 0.0 : is_complex(dtype) ? Value(0, 1) : 1.0;
  });
  // Graded by rows and columns, over most of the exponent's range, from either end.
  for (const Index top : {Index{0}, n - 1}) {
    add_entrywise([&](Index i, Index j) {
      const double depth = (std::abs(i - top) + std::abs(j - top)) / (2 * last);
      return std::pow(range.smallest_normal, depth) * (2.0 + random.value(dtype));
    });
  }
  return all;
}

}  // namespace lanewise::test
