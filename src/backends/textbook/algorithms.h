// Textbook algorithms, for any type of number. Those that return an integer return `info`.
#pragma once

#include <cmath>

#include "backends/textbook/dense.h"
#include "lanewise/flags.h"

namespace lanewise::textbook {

using Pivots = Dense<std::int32_t>;

template <class T>
RealOf<T> abs1(T value) {
  return std::abs(std::real(value)) + std::abs(std::imag(value));
}

/// value 2^exponent.
template <class T>
T scale(T value, Index exponent) {
  if constexpr (kIsComplex<T>) {
    return {std::scalbln(value.real(), exponent), std::scalbln(value.imag(), exponent)};
  } else {
    return std::scalbln(value, exponent);
  }
}

/// The exponent of the larger part; 0 for zero, infinity and NaN.
template <class T>
int exponent_of(T value) {
  const auto larger = std::max(std::abs(std::real(value)), std::abs(std::imag(value)));
  return larger != 0 && std::isfinite(larger) ? std::ilogb(larger) : 0;
}

/// Whether `a` is the better pivot: NaN, or of the larger `abs1`, even where that overflows.
template <class T>
bool outranks(T a, T b) {
  if (std::isinf(abs1(a)) && std::isinf(abs1(b))) return abs1(scale(a, -1)) > abs1(scale(b, -1));
  return !std::isnan(abs1(b)) && !(abs1(a) <= abs1(b));
}

/// a / z. Unlike the standard library's, a complex one is exactly 1 for a = z.
template <class T>
T quotient(T a, T z) {
  if constexpr (kIsComplex<T>) {
    if (std::isinf(std::abs(scale(z, -1)))) return a / z;
    const int exponent = exponent_of(a) - exponent_of(z);
    a = scale(a, -exponent_of(a));
    z = scale(z, -exponent_of(z));
    return scale(a * std::conj(z) / std::real(z * std::conj(z)), exponent);
  } else {
    return a / z;
  }
}

template <class T>
std::int32_t first_zero_diagonal(const Dense<T>& a) {
  for (Index i = 0; i < std::min(a.rows(), a.cols()); ++i) {
    if (a(i, i) == T{0}) return static_cast<std::int32_t>(i + 1);
  }
  return 0;
}

template <class T>
std::int32_t factor_lu(Dense<T>& a, Pivots& pivots, bool pivot) {
  for (Index k = 0; k < pivots.rows(); ++k) {
    poll();
    Index best = k;
    for (Index i = k + 1; pivot && i < a.rows(); ++i) {
      if (outranks(a(i, k), a(best, k))) best = i;
    }
    pivots(k, 0) = static_cast<std::int32_t>(best + 1);
    a.swap_rows(k, best);
    for (Index i = k + 1; i < a.rows(); ++i) {
      if (a(k, k) != T{0}) a(i, k) = quotient(a(i, k), a(k, k));
      for (Index j = k + 1; j < a.cols(); ++j) a(i, j) -= a(i, k) * a(k, j);
    }
  }
  return first_zero_diagonal(a);
}

template <class T>
std::int32_t factor_cholesky(Dense<T>& a) {
  using std::norm, std::real, std::sqrt;
  for (Index j = 0; j < a.rows(); ++j) {
    poll();
    auto square = real(a(j, j));
    for (Index k = 0; k < j; ++k) square -= norm(a(j, k));
    if (!(square > 0)) return static_cast<std::int32_t>(j + 1);
    const auto root = sqrt(square);
    a(j, j) = root;
    for (Index i = j + 1; i < a.rows(); ++i) {
      for (Index k = 0; k < j; ++k) a(i, j) -= a(i, k) * conjugate(a(j, k));
      a(i, j) /= root;
      a(j, i) = 0;
    }
  }
  return 0;
}

/// x = triangle(a)⁻¹ x.
template <class T>
void substitute(const Dense<T>& a, Triangle triangle, bool unit_diagonal, Dense<T>& x) {
  const Index n = a.rows();
  const auto row_at = [&](Index step) { return triangle == Triangle::lower ? step : n - 1 - step; };
  for (Index step = 0; step < n; ++step) {
    poll();
    const Index i = row_at(step);
    for (Index j = 0; j < x.cols(); ++j) {
      for (Index done = 0; done < step; ++done) x(i, j) -= a(i, row_at(done)) * x(row_at(done), j);
      if (!unit_diagonal) x(i, j) /= a(i, i);
    }
  }
}

/// x = pᵀ x, or with `undo` p x. Bad pivots give -1, and move nothing.
template <class T>
std::int32_t permute(const Pivots& pivots, bool undo, Dense<T>& x) {
  const Index steps = pivots.rows();
  for (Index k = 0; k < steps; ++k) {
    if (pivots(k, 0) <= k || pivots(k, 0) > x.rows()) return -1;
  }
  for (Index step = 0; step < steps; ++step) {
    const Index k = undo ? steps - 1 - step : step;
    x.swap_rows(k, pivots(k, 0) - 1);
  }
  return 0;
}

template <class T>
std::int32_t solve_lu(const Dense<T>& lu, const Pivots& pivots, bool transposed, Dense<T>& x) {
  std::int32_t info = transposed ? 0 : permute(pivots, false, x);
  const Dense<T> factors = transposed ? lu.transposed() : lu;  // aᵀ = uᵀ lᵀ pᵀ
  substitute(factors, Triangle::lower, !transposed, x);
  substitute(factors, Triangle::upper, transposed, x);
  if (transposed) info = permute(pivots, true, x);
  return info != 0 ? info : first_zero_diagonal(lu);
}

}  // namespace lanewise::textbook
