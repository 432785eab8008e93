// Reflectors on tiles of any size, a few rows at a time.
#pragma once

#include "backends/cpu/lanes/tile.h"
#include "backends/cpu/simd/sums.h"
#include "small/reflectors.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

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

/// `reflect_panel` for any number of rows.
template <class T>
void factor_qr(Grid<T> a, int rows, int length, Pack<T>* tau, Pack<RealOf<T>>* beta);

template <class T, int kOrder>
HWY_INLINE void factor_qr(Grid<T> a, Fixed<kOrder> rows, Fixed<kOrder> length, Pack<T>* tau,
                          Pack<RealOf<T>>* beta) {
  reflect_panel(a, rows, length, length, tau, beta);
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
  reflect_each_back(u, tau, n, n, x, n, from_identity);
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
