// The orthogonal factorisations of a small matrix, as instructions, for the steps that build on
// them.
#pragma once

#include "lower/small_matrix.h"

namespace lanewise::recorded {

template <class T>
struct Qr {
  /// Of a matrix that is not wide.
  static Qr of(Matrix<T> a, const Flags& flags = {});

  Matrix<T> q, r;
};

/// a = u diag(s) vᴴ.
template <class T>
struct Svd {
  /// Of the shorter side. Only a program that guards takes a rectangle.
  static constexpr int kLargest =
      kIsComplex<T> ? cpu::cutoffs::kUnrolledComplex : cpu::cutoffs::kUnrolled;

  static Svd of(const Matrix<T>& a, const Flags& flags, bool fixes_signs);

  Matrix<T> u;
  Reals<T> s;
  Matrix<T> v;
};

}  // namespace lanewise::recorded
