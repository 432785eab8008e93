// Flags that several operations share.
#pragma once

#include <cstdint>

namespace lanewise {

/// op(a): a itself, its transpose or its conjugate transpose. BLAS calls them N, T and C.
enum class Trans : std::uint8_t { none, transpose, adjoint };

/// `positive_definite` reads the lower triangle alone, and uses Cholesky in place of LU.
enum class Assume : std::uint8_t { general, positive_definite };

enum class Triangle : std::uint8_t { lower, upper };

/// What a least-squares solver assumes of its matrix. `full` uses QR alone.
enum class Rank : std::uint8_t { any, full };

/// For an m x n matrix, q has min(m, n) columns, or m, or is not computed.
enum class QrMode : std::uint8_t { reduced, complete, r };

/// A real matrix's Schur form is real, with blocks of order 2, or complex and triangular.
enum class SchurOutput : std::uint8_t { real, complex };

}  // namespace lanewise
