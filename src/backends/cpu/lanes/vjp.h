// What the derivatives in lanes share.
#pragma once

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
