// What the derivatives in lanes share.
#pragma once

#include "backends/cpu/lanes/algorithms.h"
#include "backends/cpu/lanes/status.h"
#include "backends/cpu/simd/schedule.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// Runs a backward kernel, unless the order is beyond the `largest` at which it beats the rule.
template <class Task>
bool try_backward(Kernel<Task> kernel, const Task& task, Index largest, double multiply_adds,
                  const Context& context) {
  if (task.ga.rows() > largest) return false;
  constexpr double kMatricesMoved = 3;  // what was saved, g and ga
  const Cost cost{.dtype = task.ga.dtype(),
                  .multiply_adds = multiply_adds,
                  .elements = kMatricesMoved * area(task.ga),
                  .in_lanes = true};
  run_chunks(kernel, task, cost, context);
  return true;
}

/// As `with_type_and_order`, but with no unrolled complex kernels, to save compile time.
template <class Body>
void with_type_and_real_order(DType dtype, Index n, Body body) {
  with_type_and_order(dtype, n, [&]<class T>(T, auto order) {
    if constexpr (kIsComplex<T>) {
      body(T{}, int{order});
    } else {
      body(T{}, order);
    }
  });
}

template <class T, int kRows, int kCols>
HWY_INLINE void store_negated_block(Tile<T> c, Tile<T> a, Tile<T> b, int depth) {
  Registers<T, kRows, kCols> block;
  block.clear();
  block.template accumulate<-1>(a, b, depth);
  block.store(c);
}

/// c = -a b, which is n x n.
template <class T>
HWY_NOINLINE void store_negated_product(Tile<T> c, Tile<T> a, Tile<T> b, int n, int depth) {
  for_blocks<kTileCols<T>>(0, n, [&](int j, auto width) LANEWISE_LAMBDA {
    for_blocks<kTileRows<T>>(0, n, [&](int i, auto height) LANEWISE_LAMBDA {
      store_negated_block<T, height, decltype(width)::value>(c.from(i, j), a.from(i, 0),
                                                             b.from(0, j), depth);
    });
  });
}

template <class T, int kOrder>
HWY_INLINE void store_negated_product(Tile<T> c, Tile<T> a, Tile<T> b, Fixed<kOrder> n, int depth) {
  repeat(n, [&](int i) LANEWISE_LAMBDA {
    store_negated_block<T, 1, kOrder>(c.from(i, 0), a.from(i, 0), b, depth);
  });
}

template <class T, class Size>
HWY_INLINE void take_hermitian_part(Tile<T> a, Size n) {
  const Vec<T> half = reals<T>(0.5);
  repeat(n, [&](int i) LANEWISE_LAMBDA {
    for (int j = 0; j < i; ++j) {
      a(i, j) = add(scale(a(i, j), half), scale(conj(a(j, i)), half));
      a(j, i) = conj(a(i, j));
    }
    a(i, i) = from_real<T>(a(i, i).re);
  });
}

/// The lanes whose matrix is zero throughout, or throughout its lower triangle.
template <class T, class Rows, class Cols>
HWY_INLINE Mask<T> zero_lanes(Tile<T> g, Rows rows, Cols cols, bool lower_only = false) {
  Mask<T> zero = is_zero(g(0, 0));
  if (HWY_LIKELY(!any<T>(zero))) return zero;
  repeat(rows, [&](int i) LANEWISE_LAMBDA {
    for (int j = 0; j < (lower_only ? i + 1 : int{cols}); ++j)
      zero = hn::And(zero, is_zero(g(i, j)));
  });
  return zero;
}

/// Calls visit(matrix) for the lanes that are true, which are seldom any.
template <class T, class Visit>
HWY_INLINE void for_each_lane_in(Mask<T> lanes, Group group, Visit visit) {
  if (HWY_LIKELY(!any<T>(lanes))) return;
  const Spilled<IntTag<T>> chosen(select_ints<T>(lanes, ints<T>(1), ints<T>(0)));
  for (int lane = 0; lane < group.count; ++lane) {
    if (chosen[lane] != 0) visit(group.first + lane);
  }
}

/// Overwrites the matrices of some lanes, once they are stored.
template <class T>
HWY_INLINE void fill_lanes(Mask<T> lanes, Group group, const Strided<T>& results, T value) {
  for_each_lane_in<T>(lanes, group, [&](Index matrix) { results.from(matrix).fill(value); });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
