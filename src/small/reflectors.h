// Householder reflectors h = 1 - tau u uᴴ, on matrices that have been through scaling.h.
#pragma once

#include "small/scaling.h"
#include "small/sums.h"

LANEWISE_BEGIN_SMALL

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
LANEWISE_INLINE Reflector<T> reflector_of(Pack<T> first, Vec<T> rest) {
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
LANEWISE_INLINE Reflector<T> reflector_of(Pack<T> first, Vec<T> rest, int length) {
  if (!kIsComplex<T> && length == 1) return {splat(T{0}), splat(T{0}), first.re};
  return reflector_of(first, rest);
}

// Below, u_k is row k of `u` from column k on, and rows have `length` entries.

/// Reflects each of a few `rows` in turn onto its diagonal, as QR does the columns. Leaves rᵀ below
/// the diagonal and in `beta`, and the reflectors in the rest.
///
/// Each takes one pass. A reflector differs from its row only in the head, so its inner products
/// with the others can be taken along with its norm.
template <class T, class Rows>
LANEWISE_INLINE void reflect_panel(Grid<T> a, Rows rows, int length, int run, Pack<T>* tau,
                                   Pack<RealOf<T>>* beta) {
  Pack<T> tails[kBound<Rows>];  // past the diagonal: the current row's conjugate times each row
  set_zero(tails);
  sum_in_runs(tails, 1, length, run, [&](int j) LANEWISE_LAMBDA {
    const Pack<T> first = a(0, j);
    repeat(rows,
           [&](int r) LANEWISE_LAMBDA { tails[r] = add_conj_product(tails[r], first, a(r, j)); });
  });
  repeat(rows, [&](int k) LANEWISE_LAMBDA {
    const Reflector<T> h = reflector_of(a(k, k), tails[k].re, length - k);
    a(k, k) = h.head;
    tau[k] = h.tau;
    beta[k] = {h.beta};
    if (k + 1 == rows) return;
    Pack<T> weight[kBound<Rows>];
    repeat(rows, [&](int r) LANEWISE_LAMBDA {
      if (r <= k) return;
      weight[r] = mul(conj(h.tau), add_conj_product(tails[r], h.head, a(r, k)));
      a(r, k) = sub_product(a(r, k), weight[r], h.head);
      a(r, k + 1) = sub_product(a(r, k + 1), weight[r], a(k, k + 1));
      tails[r] = splat(T{0});
    });
    sum_in_runs(tails, k + 2, length, run, [&](int j) LANEWISE_LAMBDA {
      const Pack<T> now = a(k, j);
      Pack<T> next = now;
      repeat(rows, [&](int r) LANEWISE_LAMBDA {
        if (r <= k) return;
        const Pack<T> entry = sub_product(a(r, j), weight[r], now);
        a(r, j) = entry;
        if (r == k + 1) next = entry;
        tails[r] = add_conj_product(tails[r], next, entry);
      });
    });
  });
}

/// Multiplies each of the `rows` of `x` as a vector by h_0 h_1 ... h_(count-1). With
/// `from_identity` they are first set to its rows.
template <class T, class Size>
LANEWISE_INLINE void reflect_each_back(Grid<T> u, const Pack<T>* tau, Size count, Size length,
                                       Grid<T> x, Size rows, bool from_identity) {
  repeat(rows, [&](int i) LANEWISE_LAMBDA {
    repeat(length, [&](int j) LANEWISE_LAMBDA {
      if (from_identity) x(i, j) = splat(T(i == j ? 1 : 0));
    });
    repeat(count, [&](int back) LANEWISE_LAMBDA {
      const int k = count - 1 - back;
      if ((from_identity && k > i) || (!kIsComplex<T> && k + 1 == length)) return;
      Pack<T> along = splat(T{0});
      for (int j = k; j < length; ++j) along = add_conj_product(along, u(k, j), x(i, j));
      along = mul(tau[k], along);
      for (int j = k; j < length; ++j) x(i, j) = sub_product(x(i, j), along, u(k, j));
    });
  });
}

LANEWISE_END_SMALL
