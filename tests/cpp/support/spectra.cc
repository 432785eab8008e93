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

struct Spectrum {
  std::vector<Value> values;
  double scale;
};

std::vector<Spectrum> hard_spectra(Index n, DType dtype) {
  const Limits range = limits(dtype);
  const double eps = range.eps;
  const auto last = static_cast<double>(std::max<Index>(n - 1, 1));
  std::vector<Spectrum> all;
  const auto add = [&](auto value, double scale = 1) {
    all.push_back({std::vector<Value>(n), scale});
    for (Index i = 0; i < n; ++i) all.back().values[i] = static_cast<double>(value(i));
  };
  const auto even = [&](Index i) { return 1 - 2 * i / last; };
  add(even);
  add([&](Index i) { return std::pow(eps, i / last) * (i % 2 == 0 ? 1 : -1); });
  add([&](Index i) { return 1 + 2 * eps * i; });
  add([&](Index i) { return i == 0 ? 1 : eps; });
  add([&](Index i) { return i % 2 + std::sqrt(eps) * i / last; });
  add([](Index i) { return i % 3; });
  add([&](Index i) { return i < n / 2 ? 0 : 1 + i / last; });
  add([](Index) { return 0; });
  add(even, range.largest / 4);
  // Subnormal entries have lost digits, but the values must not.
  add(even, 16 * range.smallest_normal);
  return all;
}

}  // namespace

std::vector<Matrix> hard_hermitian_matrices(Index n, DType dtype, Random& random) {
  const Limits range = limits(dtype);
  const double eps = range.eps;
  const auto last = static_cast<double>(std::max<Index>(n - 1, 1));
  std::vector<Matrix> all;
  const auto add_entrywise = [&](auto entry) {
    Matrix a(n, n);
    a.for_each([&](Index i, Index j, Value& x) { x = entry(i, j); });
    all.push_back(rounded(dtype, hermitian(a, Triangle::lower)));
  };

  for (const auto& [w, scale] : hard_spectra(n, dtype))
    all.push_back(with_eigenvalues(w, dtype, random, scale));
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

std::vector<Matrix> hard_matrices(Index rows, Index cols, DType dtype, Random& random) {
  const Limits range = limits(dtype);
  const Index k = std::min(rows, cols);
  const auto last = static_cast<double>(std::max<Index>(rows + cols - 2, 1));
  std::vector<Matrix> all;
  const auto add = [&](auto entry) {
    Matrix a(rows, cols);
    a.for_each([&](Index i, Index j, Value& x) { x = entry(i, j); });
    all.push_back(rounded(dtype, a));
  };
  const auto noise = [&] { return 2.0 + random.value(dtype); };

  for (const auto& [s, scale] : hard_spectra(k, dtype)) {
    all.push_back(with_singular_values(s, rows, cols, dtype, random, scale));
  }
  add([](Index, Index) { return 1.0; });
  add([](Index i, Index j) { return i % 3 == 0 && j % 3 == 0 ? 1.0 : 0.0; });
  add([&](Index i, Index j) { return (i + 1) % rows == j ? -1.0 : 0.0; });
  add([](Index i, Index j) { return i == j ? 1.0 : i < j ? -1.0 : 0.0; });  // no small pivot
  add([&](Index, Index j) { return j % 2 == 0 ? 0.0 : noise(); });
  // Bidiagonal, with a zero or a tiny entry that would swallow a shift, at each end and between.
  for (const Index at : {Index{0}, k / 2, k - 1}) {
    for (const double size : {0.0, range.eps * range.eps}) {
      add([&](Index i, Index j) {
        return i == at && j == at ? size : j == i || j == i + 1 ? noise() : 0.0;
      });
    }
  }
  // Equal values, joined by so little that a shift near them would round to them.
  for (const double link : {2.125, 3.0}) {
    add([&](Index i, Index j) {
      return i == j ? 1 : j == i + 1 && j == k - 1 ? link * range.eps : 0;
    });
    add([&](Index i, Index j) {
      return i == j ? 1 : i == j + 1 && i == k - 1 ? link * range.eps : 0;
    });
  }
  const auto add_small_block = [&](double scale, double first, double link, double second) {
    add([&](Index i, Index j) {
      if (i == 0 && j == 0) return 1.0;
      return scale * (i == 1 && j == 1   ? first
                      : i == 1 && j == 2 ? link
                      : i == 2 && j == 2 ? second
                                         : 0);
    });
  };
  // A block so far below the rest that the squares of its entries begin to underflow.
  const double least =
      limits(compute_type(dtype)).smallest_normal / limits(compute_type(dtype)).eps;
  add_small_block(std::sqrt(least) / (real_type(dtype) == DType::float64 ? 0x1p40 : 0x1p16), 0x1p-6,
                  5, 30);
  // One whose fourth powers underflow, where 3² + 4² - 5² leaves the shift nothing else to go by.
  add_small_block(std::ldexp(1, std::ilogb(least) / 3), 3, 4, 5);
  // Graded over most of the exponent's range, from either corner, whole and bidiagonal.
  for (const double top : {0.0, last}) {
    for (const bool whole : {true, false}) {
      add([&](Index i, Index j) {
        const double size = std::pow(range.smallest_normal, std::abs(i + j - top) / last);
        return whole || j == i || j == i + 1 ? size * noise() : 0.0;
      });
    }
  }
  return all;
}

}  // namespace lanewise::test
