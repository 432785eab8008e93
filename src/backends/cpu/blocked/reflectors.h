// Householder reflectors h = I - tau yᴴ y, each kept as the row y of a workspace.
#pragma once

#include "backends/cpu/blocked/update.h"
#include "backends/cpu/simd/sums.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class T>
struct RowReflector {
  T tau;
  RealOf<T> beta;
};

/// Overwrites the row x with y, so that x h is beta at `pivot` and zero elsewhere. Spare lanes must
/// be zero. Any scale will do, since the row is normalised first.
template <class T>
HWY_INLINE RowReflector<T> make_row_reflector(Rows<T> x, Index vectors, Index pivot) {
  using Real = RealOf<T>;
  Vec<T> largest = reals<T>(0);
  for (Index j = 0; j < vectors; ++j) largest = hn::Max(largest, binade(x.load(0, j)));
  const Vec<T> factor = normaliser<T>(hn::MaxOfLanes(Tag<T>(), largest));
  constexpr Index kRun = 16;
  Pack<Real> squares[] = {{reals<T>(0)}};
  sum_in_runs(squares, Index{0}, vectors, kRun, [&](Index j) LANEWISE_LAMBDA {
    const Pack<T> scaled = scale(x.load(0, j), factor);
    squares->re = add_real_product(squares->re, scaled, scaled);
  });
  const Real norm = hn::GetLane(hn::Sqrt(hn::SumOfLanes(Tag<T>(), squares->re)));
  if (norm == 0) return {0, 0};

  const T alpha = x.scalars()(0, pivot) * hn::GetLane(factor);
  const Real beta = -std::copysign(norm, std::real(alpha));
  const T head = alpha - beta;
  const Reciprocal<T> divisor{factor, splat<T>(conjugate(head) / std::norm(head))};
  for (Index j = 0; j < vectors; ++j) {
    const Mask<T> is_pivot = equal<T>(columns_of<T>(j), ints<T>(pivot));
    x.store(0, j, select(is_pivot, splat(T{1}), divide(x.load(0, j), divisor)));
  }
  return {-conjugate(head) / beta, beta / hn::GetLane(factor)};
}

/// x = h[count - 1] ... h[1] h[0] x, where x is `length` by `vectors`, and the reflectors are the
/// rows of `y` from (first, left) on.
///
/// Reflector i takes away y[i]ᴴ w[i], with w[i] = tau[i] y[i] (x - the sum of those before it). So
/// w solves a triangular system: y yᴴ below the diagonal, 1 / tau on it, and y x on the right.
template <class T>
void apply_reflectors(const Workspace<T>& y, Index first, Index left, const T* taus, Index count,
                      Rows<T> x, Index length, Index vectors, const Team& team) {
  const Workspace<T> adjoint(length, count);
  adjoint.load_transposed(y, first, left, count, length);
  adjoint.conjugate(count);

  // Both sides of the system come out negated.
  const Workspace<T> triangle(count, count);
  const Workspace<T> w(count, vectors * kLanes<T>);
  const Scratch<Reciprocal<T>> diagonal(count);
  for (Index i = 0; i < count; ++i) diagonal[i] = {reals<T>(1), splat(-taus[i])};
  const Scalars<T> rows = y.scalars(first, left);
  negated_product(triangle.rows(), rows, adjoint.rows(), count, vectors_for<T>(count), length);
  negated_product(w.rows(), rows, x, count, vectors, length, team);
  substitute(triangle.scalars(), {false, diagonal.data()}, w.rows(), count, vectors, team);
  subtract_product(x, adjoint.scalars(), w.rows(), length, vectors, count, team);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
