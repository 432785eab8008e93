// The rows of the table of operations, by family, and what they share.
#pragma once

#include "support/operations.h"

namespace lanewise::test {

std::vector<Operation> product_rows();
std::vector<Operation> factor_rows();
std::vector<Operation> solver_rows();
std::vector<Operation> eigen_rows();
std::vector<Operation> schur_rows();
std::vector<Operation> equation_rows();
std::vector<Operation> orthogonal_rows();
std::vector<Operation> least_squares_rows();
std::vector<Operation> expm_rows();

using Variants = std::vector<Flags>;

/// Each of `variants` with each value of one more flag.
template <class T>
Variants each(T Flags::* flag, std::initializer_list<T> values, const Variants& variants) {
  Variants all;
  for (Flags flags : variants) {
    for (const T value : values) {
      flags.*flag = value;
      all.push_back(flags);
    }
  }
  return all;
}

inline Variants each(bool Flags::* flag, const Variants& variants = Variants(1)) {
  return each(flag, {false, true}, variants);
}
inline Variants each(Trans Flags::* flag, const Variants& variants) {
  return each(flag, {Trans::none, Trans::transpose, Trans::adjoint}, variants);
}
inline Variants each_assumption(const Variants& variants = Variants(1)) {
  return each(&Flags::assume, {Assume::general, Assume::positive_definite}, variants);
}
inline Variants each_triangle(const Variants& variants = Variants(1)) {
  return each(&Flags::triangle, {Triangle::lower, Triangle::upper}, variants);
}

inline Value alpha_of(const Flags& flags, DType dtype) {
  return flags.scaled ? Value(-0.75, is_complex(dtype) ? 0.5 : 0) : 1;
}

inline Singularity always_fails(const Flags& /*flags*/) { return Singularity::fails; }

/// A Hermitian matrix, with NaN in the other triangle and in the diagonal's imaginary part.
Matrix with_nan_where_unread(Matrix a, const Recipe& recipe);

/// A general or positive definite matrix, as the flags assume, and the whole that it stands for.
Matrices sample_square(const Recipe& recipe, Kind kind, Random& random);
Matrix as_assumed(const Recipe& recipe, const Matrix& a);

/// The first largest entry of each column is real and positive. Where the entries were rounded
/// after it was chosen, another may have caught up with it.
bool follows_sign_rule(const Matrix& v, DType dtype);

/// An operation's outputs in double precision, for an oracle that its own row holds to account.
Matrices in_double(std::string_view name, const Recipe& recipe, const Matrices& in);

/// The inputs `lu` and `pivots` for a matrix.
Matrices factored(const Matrix& a, DType dtype);
inline Matrix product_of(const LuParts<Matrix>& parts) { return parts.p * (parts.l * parts.u); }

}  // namespace lanewise::test
