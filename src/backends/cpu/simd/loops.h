// Which orders get kernels of their own.
#pragma once

#include "small/loops.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// The largest order that gets unrolled kernels.
template <class T>
inline constexpr int kUnrolledOrder = HWY_TARGET == HWY_SCALAR ? 0
                                      : kIsComplex<T>          ? cutoffs::kUnrolledComplex
                                                               : cutoffs::kUnrolled;

/// Calls body(n), with n fixed from 2 to kMost.
template <int kMost, class Body>
void with_order(Index n, Body body) {
  if (!with_fixed<2, kMost>(n, body)) body(static_cast<int>(n));
}

/// Calls body(T{}, n) with the compute type, and with n fixed where that is worth the code.
template <class Body>
void with_type_and_order(DType dtype, Index n, Body body) {
  with_compute_type(dtype, [&]<class T>(T) {
    with_order<kUnrolledOrder<T>>(n, [&](auto order) { body(T{}, order); });
  });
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

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
