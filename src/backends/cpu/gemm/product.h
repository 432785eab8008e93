// A run of products, and the kernels that compute one.
#pragma once

#include "backends/cpu/chunk.h"

namespace lanewise::cpu::LANEWISE_TARGET {

class Lookahead;

/// c = alpha a b + add, `count` times. `add` may be absent, or exactly c. All but a may be
/// stored in a half type.
template <class T, class Stored = T>
struct Product {
  Strided<const T> a;
  Strided<const Stored> b, add;
  Strided<Stored> c;
  T alpha = 1;
  Index count = 1;

  /// Of a, b and c, in one product.
  [[nodiscard]] Index elements() const { return (c.rows + c.cols) * a.cols + c.rows * c.cols; }
  /// cᵀ = bᵀ aᵀ.
  [[nodiscard]] Product transposed() const {
    return {b.transposed(), a.transposed(), add.transposed(), c.transposed(), alpha, count};
  }
  [[nodiscard]] Product part(Index first, Index length) const {
    return {a.from(first), b.from(first), add.from(first), c.from(first), alpha, length};
  }
};

/// What the stored imaginary parts are to be multiplied by.
template <class T>
RealOf<T> imaginary_sign(const Strided<const T>& x) {
  return x.conjugated ? -1 : 1;
}

/// On one thread, in any of the types that a task may mix.
void multiply_chunk(const MatmulTask& task, const Chunk& chunk);

/// Any product: picks a kernel below, and packs what that cannot read in place. Meanwhile it
/// fetches its own operands, as far as matrix number `horizon`, or else `wanted`.
template <class T>
void multiply(Product<T> product, Index horizon = 0, Lookahead* wanted = nullptr);

/// One block of the inner axis, with contiguous rows in c and `add`, which is not conjugated.
template <class Real>
void multiply_block(Product<Real> p, Lookahead* ahead);
template <class Real>
void multiply_block(Product<std::complex<Real>> p, Lookahead* ahead);

/// A matrix in each lane. Any layout, with no side above cutoffs::kLanes.
template <class T>
void multiply_in_lanes(const Product<T>& product);

/// Vectors along the rows of b, c and `add`, which must be contiguous and at least a block long.
template <class Real, class Stored>
void multiply_by_rows(const Product<Real, Stored>& product, Lookahead* ahead);

/// The same, faster, for a short inner axis and rows of one vector. False if it is not such a one.
template <class Real, class Stored>
bool try_multiply_held(const Product<Real, Stored>& product);

/// Vectors along the rows of a and the columns of b, which must be contiguous. If they are complex,
/// they must fill the widest vector, and that must have more than one lane.
template <class T>
void multiply_by_dots(const Product<T>& product);

}  // namespace lanewise::cpu::LANEWISE_TARGET
