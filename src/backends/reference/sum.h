// A sum that keeps its rounding errors.
#pragma once

#include <cmath>

#include "lanewise/dtype.h"

namespace lanewise::reference {

/// As accurate as a plain sum in twice the precision, by Knuth's two-sum.
template <class T>
class Sum {
 public:
  void add(T term) {
    const T next = total_ + term;
    const T taken = next - total_;
    error_ += (total_ - (next - taken)) + (term - taken);
    total_ = next;
  }

  /// Adds a b with the product's own rounding error.
  void add_product(T a, T b) {
    const auto add_parts = [&](RealOf<T> x, RealOf<T> y, T axis) {
      add(axis * (x * y));
      add(axis * std::fma(x, y, -(x * y)));
    };
    add_parts(std::real(a), std::real(b), 1);
    if constexpr (kIsComplex<T>) {
      add_parts(a.imag(), b.imag(), -1);
      add_parts(a.real(), b.imag(), T(0, 1));
      add_parts(a.imag(), b.real(), T(0, 1));
    }
  }

  [[nodiscard]] T value() const { return total_ + error_; }

 private:
  T total_ = 0, error_ = 0;
};

}  // namespace lanewise::reference
