// A chunk's part of an `SvdTask`.
#pragma once

#include "backends/cpu/lanes/vjp.h"
#include "backends/cpu/ops/svd/svd.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class T>
struct SvdOperands {
  SvdOperands(const SvdTask& task, const Chunk& chunk)
      : a(chunk.of<T>(task.a)),
        u(chunk.of<T>(task.u)),
        s(chunk.of<RealOf<T>>(task.s)),
        vh(chunk.of<T>(task.vh)),
        p(chunk.of<T>(task.p)),
        reporter(task.status, chunk),
        rotation(task.rotation) {}

  /// Once the results are stored.
  void report(Index matrix, bool solved) const {
    reporter.report(matrix, solved ? 0 : 1, s);
    if (solved) return;
    for (const Strided<T>& result : {u, vh, p}) result.from(matrix).fill(not_a_number<T>());
  }
  HWY_INLINE void report(Group group, Mask<T> solved) const {
    reporter.note_successes(group.first, group.count);
    for_each_lane_in<T>(hn::Not(solved), group, [&](Index matrix) { report(matrix, false); });
  }

  Strided<const T> a;
  Strided<T> u;
  Strided<RealOf<T>> s;
  Strided<T> vh, p;
  Reporter reporter;
  bool rotation;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
