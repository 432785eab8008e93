// Householder reflectors h = 1 - tau u uᴴ, on matrices that have been through scaling.h.
#pragma once

#include "backends/cpu/lanes/scaling.h"
#include "backends/cpu/simd/sums.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// The size to scale a matrix to. Its norm times the largest tau, 1 / kNegligibleSquare, is finite.
template <class Real>
inline constexpr Real kReflectedSize = sizeof(Real) == 4 ? 0x1p16 : 0x1p40;

/// The run of `sum_in_runs` for a matrix with this shorter side. Equal terms round alike, so a
/// plain sum of m of them is off by up to m / 10 eps, which has to stay below the default cut-off
/// of a rank.
template <class Integer>
constexpr Integer run_for(Integer shorter_side) {
  return std::max<Integer>(16, 4 * shorter_side);
}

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

/// The same for an x of known length. One real entry needs no root.
template <class T>
HWY_INLINE Reflector<T> reflector_of(Pack<T> first, Vec<T> rest, int length) {
  if (!kIsComplex<T> && length == 1) return {splat(T{0}), splat(T{0}), first.re};
  return reflector_of(first, rest);
}

/// The vectors that go through the reflectors together.
template <class T>
inline constexpr int kReflectedRows = kIsComplex<T> ? kRegisters / 8 : kRegisters / 8 + 2;

/// Each of kRows rows of `q`, which are zero from column `filled` on, is multiplied as a vector by
/// h_0 h_1 ... h_last, where u_k is row k of `u` from column k on. Each pass subtracts one
/// reflector, and takes the inner products with the next.
template <int kRows, class T, class Reflectors, class Rows>
HWY_INLINE void reflect_rows(Reflectors u, const Pack<T>* tau, int n, int last, int filled,
                             Rows q) {
  Pack<T> along[kRows];  // u_kᴴ times each vector
  LANEWISE_UNROLL
  for (int r = 0; r < kRows; ++r) along[r] = mul(conj(u.load(last, last)), q.load(r, last));
  for (int j = last + 1; j < filled; ++j) {
    LANEWISE_UNROLL
    for (int r = 0; r < kRows; ++r)
      along[r] = add_conj_product(along[r], u.load(last, j), q.load(r, j));
  }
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

// Below, u_k is likewise row k of `u` from column k on, and rows have `length` entries.

/// `factor_qr` for kRows rows, in a pass for each. A reflector differs from its row only in the
/// head, so its inner products with the others can be taken along with its norm.
template <int kRows, class T>
HWY_INLINE void reflect_panel(Grid<T> a, int length, int run, Pack<T>* tau, Pack<RealOf<T>>* beta) {
  constexpr Fixed<kRows> kEach;
  Pack<T> tails[kRows];  // past the diagonal: the current row's conjugate times each row
  set_zero(tails);
  sum_in_runs(tails, 1, length, run, [&](int j) LANEWISE_LAMBDA {
    const Pack<T> first = a(0, j);
    repeat(kEach,
           [&](int r) LANEWISE_LAMBDA { tails[r] = add_conj_product(tails[r], first, a(r, j)); });
  });
  repeat(kEach, [&](int k) LANEWISE_LAMBDA {
    const Reflector<T> h = reflector_of(a(k, k), tails[k].re, length - k);
    a(k, k) = h.head;
    tau[k] = h.tau;
    beta[k] = {h.beta};
    if (k + 1 == kRows) return;
    Pack<T> weight[kRows];
    repeat(kEach, [&](int r) LANEWISE_LAMBDA {
      if (r <= k) return;
      weight[r] = mul(conj(h.tau), add_conj_product(tails[r], h.head, a(r, k)));
      a(r, k) = sub_product(a(r, k), weight[r], h.head);
      a(r, k + 1) = sub_product(a(r, k + 1), weight[r], a(k, k + 1));
      tails[r] = splat(T{0});
    });
    sum_in_runs(tails, k + 2, length, run, [&](int j) LANEWISE_LAMBDA {
      const Pack<T> now = a(k, j);
      Pack<T> next = now;
      repeat(kEach, [&](int r) LANEWISE_LAMBDA {
        if (r <= k) return;
        const Pack<T> entry = sub_product(a(r, j), weight[r], now);
        a(r, j) = entry;
        if (r == k + 1) next = entry;
        tails[r] = add_conj_product(tails[r], next, entry);
      });
    });
  });
}

/// Reflects each of the rows of `a` in turn onto its diagonal, as QR does the columns. Leaves rᵀ
/// below the diagonal and in `beta`, and the reflectors in the rest.
template <class T>
void factor_qr(Grid<T> a, int rows, int length, Pack<T>* tau, Pack<RealOf<T>>* beta);

template <class T, int kOrder>
HWY_INLINE void factor_qr(Grid<T> a, Fixed<kOrder> /*rows*/, Fixed<kOrder> length, Pack<T>* tau,
                          Pack<RealOf<T>>* beta) {
  reflect_panel<kOrder>(a, length, length, tau, beta);
}

/// One step of that: row 0 becomes a reflector, which the other rows take.
template <class T>
HWY_INLINE Reflector<T> reflect_by_first_row(Grid<T> a, int rows, int length) {
  const int run = run_for(rows);
  Pack<RealOf<T>> rest[] = {{reals<T>(0)}};
  sum_in_runs(rest, 1, length, run, [&](int j) LANEWISE_LAMBDA {
    rest->re = add_real_product(rest->re, a(0, j), a(0, j));
  });
  const Reflector<T> h = reflector_of(a(0, 0), rest->re, length);
  a(0, 0) = h.head;
  if (!kIsComplex<T> && length == 1) return h;
  for_blocks<kReflectedRows<T>>(1, rows, [&](int first, auto height) LANEWISE_LAMBDA {
    const Grid<T> x = a.from(first, 0);
    Pack<T> along[height];  // past the head, so that it need not wait for the root
    set_zero(along);
    sum_in_runs(along, 1, length, run, [&](int j) LANEWISE_LAMBDA {
      const Pack<T> entry = a(0, j);
      repeat(height,
             [&](int r) LANEWISE_LAMBDA { along[r] = add_conj_product(along[r], entry, x(r, j)); });
    });
    repeat(height, [&](int r) LANEWISE_LAMBDA {
      along[r] = mul(conj(h.tau), add_conj_product(along[r], h.head, x(r, 0)));
    });
    for (int j = 0; j < length; ++j) {
      const Pack<T> entry = a(0, j);
      repeat(height,
             [&](int r) LANEWISE_LAMBDA { x(r, j) = sub_product(x(r, j), along[r], entry); });
    }
  });
  return h;
}

/// Multiplies each of the rows of `x` as a vector by (h_0 h_1 ... h_(count-1))ᴴ.
template <class T>
void reflect_forward(Grid<T> u, const Pack<T>* tau, int count, int length, int run, Grid<T> x,
                     int rows);

/// Multiplies them by h_0 h_1 ... h_(count-1). They must be zero from column `count` on or, with
/// `from_identity`, are first set to its rows. Then `x` may overlap `u`, if it starts
/// kReflectedRows rows further down.
template <class T>
void reflect_back(Grid<T> u, const Pack<T>* tau, int count, int length, Grid<T> x, int rows,
                  bool from_identity);

template <class T, int kOrder>
HWY_INLINE void reflect_back(Grid<T> u, const Pack<T>* tau, Fixed<kOrder> /*count*/,
                             Fixed<kOrder> n, Grid<T> x, Fixed<kOrder> /*rows*/,
                             bool from_identity) {
  repeat(n, [&](int i) LANEWISE_LAMBDA {
    repeat(n, [&](int j) LANEWISE_LAMBDA {
      if (from_identity) x(i, j) = splat(T(i == j ? 1 : 0));
    });
    repeat(n, [&](int back) LANEWISE_LAMBDA {
      const int k = kOrder - 1 - back;
      if ((from_identity && k > i) || (!kIsComplex<T> && back == 0)) return;
      Pack<T> along = splat(T{0});
      for (int j = k; j < kOrder; ++j) along = add_conj_product(along, u(k, j), x(i, j));
      along = mul(tau[k], along);
      for (int j = k; j < kOrder; ++j) x(i, j) = sub_product(x(i, j), along, u(k, j));
    });
  });
}

/// The n x n (h_0 h_1 ... h_(n-2))ᵀ, for reflectors that each start right of the diagonal.
template <class T>
HWY_INLINE void multiply_shifted_reflectors(Grid<T> u, const Pack<T>* tau, int n, Grid<T> q) {
  reflect_back(u.from(0, 1), tau, n - 1, n - 1, q.from(1, 1), n - 1, true);
  q(0, 0) = splat(T{1});
  for (int i = 1; i < n; ++i) q(0, i) = q(i, 0) = splat(T{0});
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
