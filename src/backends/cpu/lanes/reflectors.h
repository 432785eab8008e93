// Householder reflectors h = 1 - tau u uᴴ, on matrices that have been through scaling.h.
#pragma once

#include "backends/cpu/lanes/scaling.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// The size to scale a matrix to. Its norm times the largest tau, 1 / kNegligibleSquare, is finite.
template <class Real>
inline constexpr Real kReflectedSize = sizeof(Real) == 4 ? 0x1p16 : 0x1p40;

/// hᴴ x = (beta, 0, ..., 0) with beta real, where u is x with `head` for its first entry. Unlike
/// LAPACK's, u is not divided by its head, which saves a pass and a wait.
template <class T>
struct Reflector {
  Pack<T> head, tau;
  Vec<T> beta;
};

/// From the first entry of x and the squared norm of the rest. If there is nothing to do, h = 1.
template <class T>
HWY_INLINE Reflector<T> reflector_of(Pack<T> first, Vec<T> rest) {
  if constexpr (kIsComplex<T>) rest = hn::MulAdd(first.im, first.im, rest);
  const Mask<T> needed = hn::Gt(rest, reals<T>(kNegligibleSquare<RealOf<T>>));
  const Vec<T> norm = hn::CopySign(hn::Sqrt(hn::MulAdd(first.re, first.re, rest)), first.re);
  Pack<T> head = first;
  head.re = hn::Add(first.re, norm);
  Pack<T> tau;  // 1 / (norm conj(head))
  if constexpr (kIsComplex<T>) {
    tau = scale(Pack<T>{hn::Div(head.re, norm), hn::Div(head.im, norm)},
                hn::Div(reals<T>(1), real_product(head, head)));
  } else {
    tau = {hn::Div(reals<T>(1), hn::Mul(norm, head.re))};
  }
  return {select(needed, head, splat(T{0})), select(needed, tau, splat(T{0})),
          hn::IfThenElse(needed, hn::Neg(norm), first.re)};
}

/// The vectors that go through the reflectors together.
template <class T>
inline constexpr int kReflectedRows = kIsComplex<T> ? kRegisters / 8 : kRegisters / 8 + 2;

/// Each of kRows rows of `q`, which are zero past column `last`, is multiplied as a vector by
/// h_0 h_1 ... h_(n-1), where u_k is row k of `u` from column k on. Each pass subtracts one
/// reflector, and takes the inner products with the next.
template <int kRows, class T, class Reflectors, class Rows>
HWY_INLINE void reflect_rows(Reflectors u, const Pack<T>* tau, int n, int last, Rows q) {
  Pack<T> along[kRows];  // u_kᴴ times each vector
  LANEWISE_UNROLL
  for (int r = 0; r < kRows; ++r) along[r] = mul(conj(u.load(last, last)), q.load(r, last));
  for (int k = last; k >= 0; --k) {
    const int next = std::max(k - 1, 0);
    Pack<T> weight[kRows];
    LANEWISE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      weight[r] = mul(tau[k], along[r]);
      along[r] = mul(conj(u.load(next, next)), q.load(r, next));
    }
    for (int j = k; j < n; ++j) {
      const Pack<T> now = u.load(k, j);
      const Pack<T> then = u.load(next, j);
      LANEWISE_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Pack<T> entry = sub_product(q.load(r, j), weight[r], now);
        q.store(r, j, entry);
        along[r] = add_conj_product(along[r], then, entry);
      }
    }
  }
}

/// q = (h_0 h_1 ... h_(n-1))ᵀ. It may overlap `u`, if it starts kReflectedRows rows further down.
template <class T>
HWY_NOINLINE void multiply_reflectors(Tile<T> u, const Pack<T>* tau, int n, Tile<T> q) {
  for_blocks<kReflectedRows<T>>(0, n, [&](int done, auto rows) LANEWISE_LAMBDA {
    const int first = n - done - rows;
    for (int i = first; i < first + rows; ++i) {
      for (int j = 0; j < n; ++j) q(i, j) = splat(T{0});
      q(i, i) = splat(T{1});
    }
    reflect_rows<rows>(u, tau, n, first + rows - 1, q.from(first, 0));
  });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
