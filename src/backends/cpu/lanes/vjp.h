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

/// Takes i Im(along + vᴴ g) / vₖ from entry k of a column of g, where vₖ is the entry of the sign
/// rule.
template <class T, class Cursor, class Size>
HWY_INLINE void remove_phase(Pack<T> along, Cursor v, Cursor g, Size n) {
  Vec<T> peak = v(0, 0).re;
  Ints<T> row = ints<T>(0);
  for (int i = 0; i < n; ++i) {
    along = add_conj_product(along, v(i, 0), g(i, 0));
    row = select_ints<T>(hn::Gt(v(i, 0).re, peak), ints<T>(i), row);
    peak = hn::Max(peak, v(i, 0).re);
  }
  const Vec<T> turn = hn::Div(along.im, peak);
  for (int i = 0; i < n; ++i) {
    g(i, 0).im = hn::Sub(g(i, 0).im, hn::IfThenElseZero(equal<T>(row, ints<T>(i)), turn));
  }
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
