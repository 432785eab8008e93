// The Schur decomposition in double precision, with no balancing: Householder's reduction to
// Hessenberg's form, then the QR iteration with two shifts at a time.
#pragma once

#include "backends/reference/orthogonal.h"

namespace lanewise::reference {

/// a = 2^exponent z t zᴴ throughout, for T double or its complex type.
template <class T>
class Schur {
 public:
  using Complex = std::complex<double>;

  Dense<T> t, z;
  int exponent = 0;

  Schur(Dense<T> matrix, Dense<T> basis) : t(std::move(matrix)), z(std::move(basis)) {}

  /// False if the matrix is not finite, or takes too long.
  bool solve() {
    const std::optional<int> found = normalise(t, 0, n());
    if (!found) return false;
    exponent = *found;
    for (Index k = 0; k + 2 < n(); ++k) clear_column(k, n());
    for (Index last = n() - 1, steps = 0; last > 0;) {
      Index first = last;
      while (first > 0 && !splits_before(first)) --first;
      if (last - first >= 2) {
        if (++steps > kMostSteps) return false;
        step(first, last, steps % 10 == 0);
        continue;
      }
      if (first < last) settle_block(first);
      last = first - 1;
      steps = 0;
    }
    return true;
  }

  /// The same decomposition with a triangular t.
  [[nodiscard]] Schur<Complex> triangular() const {
    Schur<Complex> form{Dense<Complex>(t), Dense<Complex>(z)};
    form.exponent = exponent;
    for (Index k = 0; k + 1 < n(); ++k) {
      if (t(k + 1, k) == T{0}) continue;
      const Complex value = t(k, k) + std::sqrt(Complex(t(k, k + 1) * t(k + 1, k)));
      form.split_block(k, value - t(k + 1, k + 1));
      form.t(k, k) = value;
      form.t(k + 1, k + 1) = std::conj(value);
    }
    return form;
  }

  /// Makes the block at k triangular, given its first eigenvalue less its last entry.
  void split_block(Index k, T offset) {
    reflect(k, {offset, t(k + 1, k)});
    t(k + 1, k) = 0;
  }

 private:
  static constexpr Index kMostSteps = 300;

  [[nodiscard]] Index n() const { return t.rows(); }

  /// The similarity by the reflector that takes x to its first axis, on the rows from `top`.
  void reflect(Index top, std::vector<T> x) {
    double largest = 0;
    for (const T entry : x) largest = std::max(largest, std::abs(entry));
    if (std::all_of(x.begin() + 1, x.end(), [](T entry) { return entry == T{0}; })) return;
    for (T& entry : x) entry /= largest;
    const Reflector<T> h(std::move(x), 0);
    const auto apply = [&](auto entry, bool conjugating) {
      const auto like = [&](T value) { return conjugating ? conjugate(value) : value; };
      for (Index line = 0; line < n(); ++line) {
        T along = 0;
        for (Index i = 0; i < std::ssize(h.u); ++i)
          along += like(conjugate(h.u[i])) * *entry(top + i, line);
        for (Index i = 0; i < std::ssize(h.u); ++i)
          *entry(top + i, line) -= like(h.tau * h.u[i]) * along;
      }
    };
    apply([&](Index i, Index j) { return &t(i, j); }, false);
    apply([&](Index j, Index i) { return &t(i, j); }, true);
    apply([&](Index j, Index i) { return &z(i, j); }, true);
  }

  /// Zeroes column k from below its subdiagonal to before row `end`.
  void clear_column(Index k, Index end) {
    const std::vector<T> column = t.column(k);
    reflect(k + 1, {column.begin() + k + 1, column.begin() + end});
    for (Index i = k + 2; i < end; ++i) t(i, k) = 0;
  }

  /// Beside the largest entry of a, which is near 1.
  bool splits_before(Index k) {
    if (std::abs(t(k, k - 1)) <= std::numeric_limits<double>::epsilon() / 2) t(k, k - 1) = 0;
    return t(k, k - 1) == T{0};
  }

  /// The eigenvalues of the block at k less its last entry, the larger first.
  [[nodiscard]] std::pair<Complex, Complex> offsets(Index k) const {
    const T half = (t(k, k) - t(k + 1, k + 1)) / 2.0;
    const Complex root = std::sqrt(Complex(half * half + t(k, k + 1) * t(k + 1, k)));
    const Complex plus = half + root;
    const Complex minus = half - root;
    return std::abs(plus) < std::abs(minus) ? std::pair(minus, plus) : std::pair(plus, minus);
  }

  static T narrowed(Complex x) {
    if constexpr (kIsComplex<T>) {
      return x;
    } else {
      return x.real();
    }
  }

  /// With Wilkinson's shift s and, for a real matrix its conjugate, or else s again.
  void step(Index first, Index last, bool is_exceptional) {
    Complex shift = offsets(last - 1).second;
    if (is_exceptional)
      shift = Complex(0.75, 0.66) * (std::abs(t(last, last - 1)) + std::abs(t(last - 1, last - 2)));
    const Complex one = (t(first, first) - t(last, last)) - shift;
    const Complex other = kIsComplex<T> ? one : std::conj(one);
    const T link = t(first + 1, first);
    reflect(first, {narrowed(one * other) + t(first, first + 1) * link,
                    link * (narrowed(one + other) + (t(first + 1, first + 1) - t(first, first))),
                    link * t(first + 2, first + 1)});
    for (Index k = first; k + 1 < last; ++k) clear_column(k, std::min(k + 4, last + 1));
  }

  /// Splits a block of order 2, or gives a real one with complex eigenvalues an equal diagonal.
  void settle_block(Index k) {
    if constexpr (!kIsComplex<T>) {
      if (offsets(k).first.imag() != 0) {
        const double angle = std::atan2(t(k + 1, k + 1) - t(k, k), t(k, k + 1) + t(k + 1, k)) / 2;
        if (t(k, k) != t(k + 1, k + 1)) reflect(k, {std::cos(angle), std::sin(angle)});
        t(k, k) = t(k + 1, k + 1) = (t(k, k) + t(k + 1, k + 1)) / 2;
        if (offsets(k).first.imag() != 0) return;
      }
    }
    split_block(k, narrowed(offsets(k).first));
  }
};

}  // namespace lanewise::reference
