// Seeded random matrices, of the kinds that LAPACK's own tests use.
#pragma once

#include <array>
#include <random>

#include "support/matrix.h"

namespace lanewise::test {

/// Draws the same values with any standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed = 0) : engine_(seed) {}

  /// In [-1, 1).
  double real() { return static_cast<double>(engine_() >> 11U) * 0x1p-52 - 1; }
  Value value(DType dtype) { return {real(), is_complex(dtype) ? real() : 0}; }
  Index below(Index limit) { return static_cast<Index>(engine_() % limit); }
  template <class List>
  auto pick(const List& list) {
    return list[below(std::ssize(list))];
  }

 private:
  std::mt19937_64 engine_;
};

enum class Kind : std::uint8_t {
  benign,  ///< one entry dominates each row and column, so the pivots are beyond doubt
  diagonal,
  upper,
  lower,
  condition_2,
  condition_root,   ///< sqrt(0.1 / eps)
  condition_worst,  ///< 0.1 / eps
  near_underflow,
  near_overflow,
};

inline constexpr std::array kKinds = {
    Kind::benign,          Kind::diagonal,       Kind::upper,
    Kind::lower,           Kind::condition_2,    Kind::condition_root,
    Kind::condition_worst, Kind::near_underflow, Kind::near_overflow};

std::ostream& operator<<(std::ostream& stream, Kind kind);

/// The size of the entries of a kind.
double scale_of(Kind kind, DType dtype);

// These are exact in `dtype`.
Matrix uniform_matrix(Index rows, Index cols, DType dtype, Random& random, double scale = 1);
Matrix general_matrix(Kind kind, Index rows, Index cols, DType dtype, Random& random);
Matrix positive_definite_matrix(Kind kind, Index n, DType dtype, Random& random);
/// Indefinite. If benign, its eigenvalues are 2 / n apart, and one entry dominates each vector.
Matrix hermitian_matrix(Kind kind, Index n, DType dtype, Random& random);
/// As `general_matrix`. If benign, its singular values are 1 / min(rows, cols) apart around 1, and
/// one entry dominates each vector.
Matrix separated_matrix(Kind kind, Index rows, Index cols, DType dtype, Random& random);
/// A dense matrix whose singular values, but for rounding, are the moduli of `s` times `scale`.
Matrix with_singular_values(const std::vector<Value>& s, Index rows, Index cols, DType dtype,
                            Random& random, double scale = 1);
/// A dense Hermitian matrix whose eigenvalues, but for rounding, are `w` times `scale`.
Matrix with_eigenvalues(const std::vector<Value>& w, DType dtype, Random& random, double scale = 1);

}  // namespace lanewise::test
