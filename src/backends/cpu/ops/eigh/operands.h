// A chunk's part of an `EighTask`, for the lane kernels.
#pragma once

#include "backends/cpu/lanes/status.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class T>
struct EighOperands {
  EighOperands(const EighTask& task, const Chunk& chunk)
      : a(chunk.of<T>(task.a)),
        w(chunk.of<RealOf<T>>(task.w)),
        v(chunk.of<T>(task.v)),
        reporter(task.status, chunk) {}

  /// Once the results are stored: fails the lanes that were not solved.
  HWY_INLINE void report(Group group, Mask<T> solved) const {
    const Ints<T> info = select_ints<T>(solved, ints<T>(0), ints<T>(1));
    report_lanes(reporter, group, info, w);
    if (v && !hn::AllTrue(Tag<T>(), solved)) report_lanes(reporter, group, info, v);
  }

  Strided<const T> a;
  Strided<RealOf<T>> w;
  Strided<T> v;
  Reporter reporter;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
