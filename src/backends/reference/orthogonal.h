// Reflections and rotations, which the decompositions apply in double precision.
#pragma once

#include <optional>

#include "backends/reference/reference.h"
#include "backends/reference/sum.h"

namespace lanewise::reference {

template <class T>
using Wide = std::conditional_t<kIsComplex<T>, std::complex<double>, double>;

/// Beside entries of order 1, this is far below rounding, and its cube does not underflow.
inline constexpr double kNegligible = 1e-100;

/// The exponent of the largest part in the columns [left, right), or none if one is not finite.
template <class T>
std::optional<int> exponent_of(const Dense<T>& a, Index left, Index right) {
  RealOf<T> largest = 0;
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index j = left; j < right; ++j) {
      for (const RealOf<T> part : {std::real(a(i, j)), std::imag(a(i, j))}) {
        if (!std::isfinite(part)) return std::nullopt;
        largest = std::max(largest, std::abs(part));
      }
    }
  }
  return exponent_of(largest);
}

/// Divides those columns by the power of two that brings them near 1, and returns its exponent.
template <class T>
std::optional<int> normalise(Dense<T>& a, Index left, Index right) {
  const std::optional<int> exponent = exponent_of(a, left, right);
  for (Index i = 0; exponent && i < a.rows(); ++i) {
    for (Index j = left; j < right; ++j) a(i, j) = scale(a(i, j), -*exponent);
  }
  return exponent;
}

/// h = I - tau u uᴴ, where u is zero before entry `top`.
template <class T>
struct Reflector {
  std::vector<T> u;
  Index top;
  T tau = 0;
  double beta = 0;

  /// The one that takes x, from entry `first` on, to (beta, 0, ..., 0).
  Reflector(std::vector<T> x, Index first) : u(std::move(x)), top(first) {
    poll();
    Sum<double> squares;
    for (Index i = top; i < std::ssize(u); ++i) squares.add(std::norm(u[i]));
    const double norm = std::sqrt(squares.value());
    if (norm <= kNegligible) {
      beta = std::real(u[top]);  // which keeps a diagonal matrix exact
      return;
    }
    beta = -std::copysign(norm, std::real(u[top]));
    const T head = u[top] - beta;
    for (T& entry : u) entry /= head;
    u[top] = 1;
    tau = -conjugate(head) / beta;
  }

  /// x = h x or hᴴ x, in the columns from `left` on.
  void reflect_rows(Dense<T>& x, Index left, bool adjoint = false) const {
    poll();
    std::vector<Sum<T>> sums(x.cols());
    for (Index i = top; i < x.rows(); ++i) {
      for (Index j = left; j < x.cols(); ++j) sums[j].add(conjugate(u[i]) * x(i, j));
    }
    for (Index i = top; i < x.rows(); ++i) {
      const T factor = (adjoint ? conjugate(tau) : tau) * u[i];
      for (Index j = left; j < x.cols(); ++j) x(i, j) -= factor * sums[j].value();
    }
  }

  /// x = x hᴴ in the rows from `top` on.
  void reflect_columns(Dense<T>& x) const {
    for (Index i = top; i < x.rows(); ++i) {
      T sum = 0;
      for (Index j = top; j < x.cols(); ++j) sum += x(i, j) * u[j];
      sum *= conjugate(tau);
      for (Index j = top; j < x.cols(); ++j) x(i, j) -= sum * conjugate(u[j]);
    }
  }
};

/// The first columns of h₀ᴴ h₁ᴴ ...
template <class T>
Dense<T> product_of(const std::vector<Reflector<T>>& all, Index rows, Index cols) {
  Dense<T> q(rows, cols);
  for (Index i = 0; i < cols; ++i) q(i, i) = 1;
  for (Index k = std::ssize(all) - 1; k >= 0; --k) all[k].reflect_rows(q, all[k].top, true);
  return q;
}

/// Overwrites a with r, and returns the reflectors that did so.
template <class T>
std::vector<Reflector<T>> triangularise(Dense<T>& a) {
  std::vector<Reflector<T>> all;
  for (Index k = 0; k < std::min(a.rows(), a.cols()); ++k) {
    const Reflector<T>& h = all.emplace_back(a.column(k), k);
    h.reflect_rows(a, k + 1);
    for (Index i = k; i < a.rows(); ++i) a(i, k) = i == k ? h.beta : 0;
  }
  return all;
}

/// The plane rotation that takes (f, g) to (r, 0).
struct Rotation {
  double r, c, s;

  Rotation(double f, double g)
      : r(std::hypot(f, g)), c(r == 0 ? 1 : f / r), s(r == 0 ? 0 : g / r) {}

  template <class T>
  void apply(T& x, T& y) const {
    const T first = x;
    x = c * first + s * y;
    y = c * y - s * first;
  }

  /// To the rows k and k + 1.
  template <class T>
  void apply(Dense<T>& x, Index k) const {
    for (Index j = 0; j < x.cols(); ++j) apply(x(k, j), x(k + 1, j));
  }
};

/// Calls step(first, last) on the lowest rows that links e join, until all of those are negligible
/// beside the diagonal d. False if that takes too long.
template <class Step>
bool iterate_until_split(const std::vector<double>& d, std::vector<double>& e, Step step) {
  constexpr double kRoundoff = std::numeric_limits<double>::epsilon() / 2;
  const auto splits_after = [&](Index k) {
    const double beside = std::abs(d[k]) + std::abs(d[k + 1]);
    if (std::abs(e[k]) <= std::max(kRoundoff * beside, kNegligible)) e[k] = 0;
    return e[k] == 0;
  };
  Index steps_left = 30 * std::ssize(d);
  for (Index last = std::ssize(d) - 1; last > 0; --last) {
    while (!splits_after(last - 1)) {
      if (steps_left-- == 0) return false;
      poll();
      Index first = last - 1;
      while (first > 0 && !splits_after(first - 1)) --first;
      step(first, last);
    }
  }
  return true;
}

/// Sets a column of v to the conjugate of a row of q, turned as EighTask's sign rule asks. Returns
/// the factor that turned it.
template <class T>
Wide<T> set_signed_column(const Dense<Wide<T>>& q, Index row, Index column, Dense<T>& v) {
  constexpr RealOf<T> kEps = std::numeric_limits<RealOf<T>>::epsilon();
  double largest = 0;
  for (Index i = 0; i < v.rows(); ++i) largest = std::max(largest, std::abs(q(row, i)));
  Index lead = 0;
  while (std::abs(q(row, lead)) < largest * (1 - 8 * kEps)) ++lead;
  const Wide<T> turn = q(row, lead) / std::abs(q(row, lead));
  auto size = static_cast<RealOf<T>>(std::abs(q(row, lead)));
  for (Index i = 0; i < v.rows(); ++i) {
    v(i, column) = static_cast<T>(conjugate(q(row, i)) * turn + Wide<T>{0});  // leaves no -0
    // The lead must win however a complex modulus is rounded.
    if (i != lead)
      size = std::max(size, std::abs(v(i, column)) * (kIsComplex<T> ? 1 + 3 * kEps : 1));
  }
  v(lead, column) = size;
  return turn;
}

}  // namespace lanewise::reference
