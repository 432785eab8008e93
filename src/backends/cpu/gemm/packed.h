// Scratch for an operand that a product kernel cannot read in place.
#pragma once

#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/target.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// Row-major scratch for a run: `count` matrices, or one if they are all the same.
template <class T>
class Packed {
 public:
  Packed(Index rows, Index cols, Index count)
      : run_(Strided<T>::row_major(nullptr, rows, cols, padded_stride<T>(cols))),
        scratch_(count * run_.batch_stride) {
    run_.data = scratch_.data();
  }

  Packed(const Strided<const T>& from, Index count)
      : Packed(from.rows, from.cols, from.batch_stride == 0 ? 1 : count) {
    copy_matrices(from, run_, from.batch_stride == 0 ? 1 : count);
    if (from.batch_stride == 0) run_.batch_stride = 0;
  }

  [[nodiscard]] const Strided<T>& run() const { return run_; }

 private:
  Strided<T> run_;
  Scratch<T> scratch_;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
