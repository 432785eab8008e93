// `Reduction` for one matrix spread over the lanes. Every entry goes through the same operations in
// the same order, so the bits are the same.
#pragma once

#include "backends/cpu/lanes/spread.h"
#include "backends/cpu/ops/eigh/reduction.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// Both (i, j) and (j, i) hold the entry of the lower triangle, so that a u is a sum of rows. The
/// diagonal has a row of its own. As in `Reduction`, row k keeps the u of step k.
template <class T>
class SpreadReduction {
 public:
  HWY_INLINE explicit SpreadReduction(int n)
      : n_(n), width_(Spread<T>::pack_of(n - 1) + 1), storage_((n + 3) * width_) {}

  /// The packs in a row.
  [[nodiscard]] int width() const { return width_; }

  /// Reads the lower triangle, and does as `scale_hermitian`.
  HWY_NOINLINE Scaling<RealOf<T>> load(const Strided<const T> from) const {
    const int n = n_;
    const Spread<T> a = row(0), diagonal = row(n);
    std::fill_n(storage_.data(), (n + 3) * width_, splat(T{0}));
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j < i; ++j) {
        const T entry = from.value(i, j);
        a.set(i, j, entry);
        a.set(j, i, entry);
      }
      diagonal.set(0, i, std::real(from(i, i)));
    }
    const std::span entries(storage_.data(), (n + 1) * width_);
    const Scaling<RealOf<T>> scaling =
        scaling_unless_diagonal(largest_of(entries.first(n * width_)),
                                largest_of(entries.last(width_)), kReflectedSize<RealOf<T>>);
    for (Pack<T>& pack : entries) pack = scaling.apply(pack);
    return scaling;
  }

  HWY_NOINLINE void step(int k, Vec<T>& diagonal, Vec<T>& below) {
    const int n = n_;
    const Spread<T> w = row(n + 1), y = row(n + 2), u = row(k);
    const Spread<T> v = k == 0 ? w : row(k - 1);
    const Pack<T> v_k = v.load(0, k), w_k = w.load(0, k), zero = splat(T{0});
    diagonal = updated_diagonal(row(n).load(0, k).re, v_k, w_k);
    if (k == n - 1) return;
    const int left = Spread<T>::pack_of(k + 1);
    for (int p = left; p < width_; ++p) {
      const Pack<T> entry = updated(u.packs(0, p), v.packs(0, p), w.packs(0, p), v_k, w_k);
      u.packs(0, p) = select(Spread<T>::from_column(k + 1, p), entry, zero);
    }
    Vec<T> rest = reals<T>(0);
    for (int i = k + 2; i < n; ++i) rest = hn::Add(rest, real_product(u.load(0, i), u.load(0, i)));
    const Reflector<T> h = reflector_of(u.load(0, k + 1), rest);
    u.set(0, k + 1, get_lane(h.head, 0));
    tau_[k] = h.tau;
    below = h.beta;

    for (int p = left; p < width_; ++p) {
      const Pack<T> product = mul(h.tau, update_and_multiply(k + 1, p, v, w, u));
      y.packs(0, p) = select(Spread<T>::from_column(k + 1, p), product, zero);
    }
    Pack<T> sum = zero;
    for (int j = k + 1; j < n; ++j)
      sum = add(sum, add_conj_product(zero, u.load(0, j), y.load(0, j)));
    const Vec<T> form = hn::Mul(real_product(h.tau, sum), reals<T>(0.5));
    for (int p = left; p < width_; ++p) {
      w.packs(0, p) = sub_scaled(y.packs(0, p), u.packs(0, p), form);
    }
  }

  /// After the last step: q.
  HWY_NOINLINE void q(Spread<T> q) const {
    for (int i = 0; i < n_; ++i) {
      std::fill_n(&q.packs(i, 0), width_, splat(T{0}));
      q.set(i, i, T{1});
    }
    for_blocks<2>(0, width_, [&](int p, auto count) LANEWISE_LAMBDA {
      const int last = std::min((p + count) * kLanes<T>, n_) - 2;
      reflect_rows<count>(Reflectors{row(0)}, tau_, n_ - 1, last, last + 1,
                          Grid<T>::of(q.packs.from(1, p)).transposed());
    });
  }

 private:
  // A cursor for `reflect_rows`.
  struct Reflectors {
    Spread<T> a;
    [[nodiscard]] HWY_INLINE Pack<T> load(int k, int j) const { return a.load(k, j + 1); }
  };

  [[nodiscard]] HWY_INLINE Spread<T> row(int i) const { return {{&storage_[i * width_], width_}}; }

  HWY_INLINE static Largest<T> largest_of(std::span<const Pack<T>> packs) {
    Largest<T> largest;
    for (const Pack<T>& pack : packs) largest.see(pack);
    largest.share();
    return largest;
  }

  /// For the entries i in pack `p`, and the j from `left`: a -= v wᴴ + w vᴴ, and returns a u.
  [[nodiscard]] HWY_INLINE Pack<T> update_and_multiply(int left, int p, Spread<T> v, Spread<T> w,
                                                       Spread<T> u) const {
    const int n = n_;
    const Tile<T> a = row(0).packs.from(0, p);
    const Pack<T> v_i = v.packs(0, p), w_i = w.packs(0, p);
    const Vec<T> diagonal = a(n, 0).re = updated_diagonal(a(n, 0).re, v_i, w_i);
    Pack<T> y = splat(T{0});
    int j = left;
    for (; j < p * kLanes<T>; ++j) {
      const Pack<T> lower = a(j, 0) = updated(a(j, 0), v_i, w_i, v.load(0, j), w.load(0, j));
      y = add_product(y, lower, u.load(0, j));
    }
    for (; j < std::min((p + 1) * kLanes<T>, n); ++j) {
      const Pack<T> v_j = v.load(0, j), w_j = w.load(0, j), u_j = u.load(0, j);
      const Pack<T> lower = updated(a(j, 0), v_i, w_i, v_j, w_j);
      const Pack<T> upper = updated(a(j, 0), v_j, w_j, v_i, w_i);
      const Mask<T> is_lower = Spread<T>::from_column(j + 1, p);
      a(j, 0) = select(is_lower, lower, upper);
      y = select(is_lower, add_product(y, lower, u_j),
                 select(Spread<T>::from_column(j, p), add_scaled(y, u_j, diagonal),
                        add_conj_product(y, upper, u_j)));
    }
    for (; j < n; ++j) {
      const Pack<T> upper = a(j, 0) = updated(a(j, 0), v.load(0, j), w.load(0, j), v_i, w_i);
      y = add_conj_product(y, upper, u.load(0, j));
    }
    return y;
  }

  int n_, width_;
  Scratch<Pack<T>> storage_;  // the matrix, then its diagonal, w and y
  Pack<T> tau_[cutoffs::kLanes];
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
