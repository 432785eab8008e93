#include "backends/cpu/lanes/reflectors.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// One reflector's pass over kRows rows also takes their inner products with the next.
template <int kRows, class T>
HWY_INLINE void reflect_block(Grid<T> u, const Pack<T>* tau, int count, int length, int run,
                              Grid<T> x) {
  constexpr Fixed<kRows> kEach;
  Pack<T> along[kRows];
  set_zero(along);
  sum_in_runs(along, 0, length, run, [&](int j) LANEWISE_LAMBDA {
    const Pack<T> first = u(0, j);
    repeat(kEach,
           [&](int r) LANEWISE_LAMBDA { along[r] = add_conj_product(along[r], first, x(r, j)); });
  });
  for (int k = 0;; ++k) {
    Pack<T> weight[kRows];
    repeat(kEach, [&](int r) LANEWISE_LAMBDA {
      weight[r] = mul(conj(tau[k]), along[r]);
      along[r] = splat(T{0});
    });
    for (int j = k; j < (k + 1 < count ? k + 1 : length); ++j) {
      const Pack<T> now = u(k, j);
      repeat(kEach, [&](int r) LANEWISE_LAMBDA { x(r, j) = sub_product(x(r, j), weight[r], now); });
    }
    if (k + 1 == count) return;
    sum_in_runs(along, k + 1, length, run, [&](int j) LANEWISE_LAMBDA {
      const Pack<T> now = u(k, j);
      const Pack<T> then = u(k + 1, j);
      repeat(kEach, [&](int r) LANEWISE_LAMBDA {
        const Pack<T> entry = sub_product(x(r, j), weight[r], now);
        x(r, j) = entry;
        along[r] = add_conj_product(along[r], then, entry);
      });
    });
  }
}

}  // namespace

template <class T>
HWY_NOINLINE void reflect_forward(Grid<T> u, const Pack<T>* tau, int count, int length, int run,
                                  Grid<T> x, int rows) {
  for_blocks<kReflectedRows<T>>(0, rows, [&](int first, auto height) LANEWISE_LAMBDA {
    reflect_block<height>(u, tau, count, length, run, x.from(first, 0));
  });
}

// Left-looking, so that a panel stays in L1 while the reflectors before it go by.
template <class T>
void factor_qr(Grid<T> a, int rows, int length, Pack<T>* tau, Pack<RealOf<T>>* beta) {
  const int steps = std::min(rows, length);
  const int run = run_for(steps);
  for_blocks<kReflectedRows<T>>(0, steps, [&](int first, auto height) LANEWISE_LAMBDA {
    if (first > 0) reflect_forward(a, tau, first, length, run, a.from(first, 0), height);
    reflect_panel(a.from(first, first), height, length - first, run, tau + first, beta + first);
  });
  if (rows > steps) reflect_forward(a, tau, steps, length, run, a.from(steps, 0), rows - steps);
}

template <class T>
void reflect_back(Grid<T> u, const Pack<T>* tau, int count, int length, Grid<T> x, int rows,
                  bool from_identity) {
  for_blocks<kReflectedRows<T>>(0, rows, [&](int done, auto height) LANEWISE_LAMBDA {
    const int first = rows - done - height;
    const int filled = from_identity ? first + height : count;
    for (int i = first; from_identity && i < filled; ++i) {
      for (int j = 0; j < length; ++j) x(i, j) = splat(T{0});
      x(i, i) = splat(T{1});
    }
    reflect_rows<height>(u, tau, length, std::min(filled, count) - 1, filled, x.from(first, 0));
  });
}

LANEWISE_INSTANTIATE_FUNCTION(reflect_forward);
LANEWISE_INSTANTIATE_FUNCTION(factor_qr);
LANEWISE_INSTANTIATE_FUNCTION(reflect_back);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
