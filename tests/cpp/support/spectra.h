// The matrices on which iterations go wrong.
#pragma once

#include "support/samples.h"

namespace lanewise::test {

/// Dense ones whose spectra are even, graded down to eps, clustered, repeated, rank-deficient,
/// zero, and near overflow and underflow; then Wilkinson's, whole and glued, and other sparse ones.
std::vector<Matrix> hard_hermitian_matrices(Index n, DType dtype, Random& random);

/// Dense ones with the same spectra; then sparse, bidiagonal and graded ones, of every rank.
std::vector<Matrix> hard_matrices(Index rows, Index cols, DType dtype, Random& random);

}  // namespace lanewise::test
