// The Hermitian matrices on which eigensolvers go wrong.
#pragma once

#include "support/samples.h"

namespace lanewise::test {

/// Dense ones whose spectra are even, graded down to eps, clustered, repeated, rank-deficient,
/// zero, and near overflow and underflow; then Wilkinson's, whole and glued, and other sparse ones.
std::vector<Matrix> hard_hermitian_matrices(Index n, DType dtype, Random& random);

}  // namespace lanewise::test
