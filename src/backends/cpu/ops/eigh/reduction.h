// Householder's reduction of a Hermitian tile to a real tridiagonal one: a = q t qᴴ.
#pragma once

#include "backends/cpu/lanes/reflectors.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// Entry (i, j) of a - v wᴴ - w vᴴ.
template <class T>
HWY_INLINE Pack<T> updated(Pack<T> entry, Pack<T> v_i, Pack<T> w_i, Pack<T> v_j, Pack<T> w_j) {
  return sub_conj_product(sub_conj_product(entry, v_j, w_i), w_j, v_i);
}

template <class T>
HWY_INLINE Vec<T> updated_diagonal(Vec<T> entry, Pack<T> v_i, Pack<T> w_i) {
  return hn::NegMulAdd(real_product(v_i, w_i), reals<T>(2), entry);
}

/// Step k reflects column k, by a -= u wᴴ + w uᴴ. That update waits for the next step, which needs
/// a pass over the triangle anyway for its product a u. Row k keeps u, right of the diagonal.
/// Every sum is taken in the order of its index, so that `SpreadReduction` can give the same bits.
template <class T>
class Reduction {
  static constexpr int kRows = kRegisters / (kIsComplex<T> ? 16 : 8);

 public:
  /// The entries of `work`, for each row.
  static constexpr int kWork = 3;

  HWY_INLINE Reduction(Tile<T> a, int n, Pack<T>* work)
      : a_(a), n_(n), tau_(work), w_(work + n), y_(work + 2 * n) {}

  /// Gives t(k, k) and t(k + 1, k). To be called for k = 0, ..., n - 1.
  HWY_NOINLINE void step(int k, Vec<T>& diagonal, Vec<T>& below) const {
    const Tile<T> a = a_;
    const int n = n_;
    Pack<T>* const w = w_;
    Pack<T>* const y = y_;
    Pack<T>* const u = &a(k, 0);
    const Pack<T>* const v = k == 0 ? w : &a(k - 1, 0);  // the last step's u
    if (k == 0) std::fill_n(w, n, splat(T{0}));

    const Pack<T> v_k = v[k];
    const Pack<T> w_k = w[k];
    diagonal = updated_diagonal(a(k, k).re, v_k, w_k);
    if (k == n - 1) return;
    const Pack<T> first = updated(a(k + 1, k), v[k + 1], w[k + 1], v_k, w_k);
    Vec<T> rest = reals<T>(0);
    for (int i = k + 2; i < n; ++i) {
      const Pack<T> entry = u[i] = updated(a(i, k), v[i], w[i], v_k, w_k);
      rest = hn::Add(rest, real_product(entry, entry));
    }
    const Reflector<T> h = reflector_of(first, rest);
    u[k + 1] = h.head;
    tau_[k] = h.tau;
    below = h.beta;

    // The odd rows go first, where they are shortest.
    int i = k + 1;
    with_fixed<1, kRows - 1>((n - i) % kRows, [&](auto rows) LANEWISE_LAMBDA {
      update_and_multiply<rows>(a, i, i, v, w, u, y);
      i += rows;
    });
    for (; i < n; i += kRows) update_and_multiply<kRows>(a, k + 1, i, v, w, u, y);

    // w = tau y - |tau|² (uᴴ y) u / 2, in an order that keeps the products in range.
    const Pack<T> zero = splat(T{0});
    Pack<T> sum = zero;
    for (int j = k + 1; j < n; ++j) {
      y[j] = mul(h.tau, y[j]);
      sum = add(sum, add_conj_product(zero, u[j], y[j]));
    }
    const Vec<T> form = hn::Mul(real_product(h.tau, sum), reals<T>(0.5));
    for (int j = k + 1; j < n; ++j) w[j] = sub_scaled(y[j], u[j], form);
  }

  /// After the last step: qᵀ, in a tile that may overlap as for `reflect_back`.
  HWY_INLINE void transposed_q(Tile<T> q) const {
    multiply_shifted_reflectors(Grid<T>::of(a_), tau_, n_, Grid<T>::of(q));
  }

 private:
  /// For kCount rows from `top`, and the columns from `left`: a -= v wᴴ + w vᴴ, and their share of
  /// y = a u. It starts y for these rows, and adds to it for those above.
  template <int kCount>
  HWY_INLINE static void update_and_multiply(Tile<T> a, int left, int top, const Pack<T>* v,
                                             const Pack<T>* w, const Pack<T>* u, Pack<T>* y) {
    constexpr Fixed<kCount> kEach;
    Pack<T> v_i[kCount], w_i[kCount], u_i[kCount], y_i[kCount];
    repeat(kEach, [&](int r) LANEWISE_LAMBDA {
      v_i[r] = v[top + r];
      w_i[r] = w[top + r];
      u_i[r] = u[top + r];
      y_i[r] = splat(T{0});
    });
    for (int j = left; j < top; ++j) {
      const Pack<T> v_j = v[j], w_j = w[j], u_j = u[j];
      Pack<T> y_j = y[j];
      repeat(kEach, [&](int r) LANEWISE_LAMBDA {
        const Pack<T> entry = a(top + r, j) = updated(a(top + r, j), v_i[r], w_i[r], v_j, w_j);
        y_i[r] = add_product(y_i[r], entry, u_j);
        y_j = add_conj_product(y_j, entry, u_i[r]);
      });
      y[j] = y_j;
    }
    const Tile<T> corner = a.from(top, top);
    repeat(kEach, [&](int r) LANEWISE_LAMBDA {
      for (int c = 0; c < r; ++c) {
        const Pack<T> entry = corner(r, c) = updated(corner(r, c), v_i[r], w_i[r], v_i[c], w_i[c]);
        y_i[r] = add_product(y_i[r], entry, u_i[c]);
        y_i[c] = add_conj_product(y_i[c], entry, u_i[r]);
      }
      corner(r, r).re = updated_diagonal(corner(r, r).re, v_i[r], w_i[r]);
      y_i[r] = add_scaled(y_i[r], u_i[r], corner(r, r).re);
    });
    repeat(kEach, [&](int r) LANEWISE_LAMBDA { y[top + r] = y_i[r]; });
  }

  Tile<T> a_;
  int n_;
  Pack<T>* tau_;
  Pack<T>* w_;
  Pack<T>* y_;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
