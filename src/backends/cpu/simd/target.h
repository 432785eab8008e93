// Highway, for the instruction set that this translation unit is compiled for.
//
// Everything in the subfolders of cpu/ is compiled once for each, in a namespace of that name.
// The build sets LANEWISE_TARGET to a namespace, and HWY_BASELINE_TARGETS to the matching target.
// It passes no -m flag: only code between HWY_BEFORE_NAMESPACE and HWY_AFTER_NAMESPACE uses the
// instruction set, so the linker can never pick an AVX copy of a shared inline function.
#pragma once

#include <hwy/highway.h>

#include <utility>

#include "backends/cpu/chunk.h"
#include "backends/cpu/cutoffs.h"
#include "core/memory.h"

/// For lambdas, which Clang does not compile for the target unless told.
#define LANEWISE_LAMBDA HWY_ATTR __attribute__((always_inline))
/// For explicit instantiations, which keep the long routines out of the headers.
#define LANEWISE_FOR_EACH_TYPE(MACRO) \
  MACRO(float) MACRO(double) MACRO(std::complex<float>) MACRO(std::complex<double>)
// NOLINTBEGIN(bugprone-macro-parentheses): f is a template
/// The same for a function template whose one parameter is the type.
#define LANEWISE_INSTANTIATE_FUNCTION(f)                            \
  template decltype(f<float>) f<float>;                             \
  template decltype(f<double>) f<double>;                           \
  template decltype(f<std::complex<float>>) f<std::complex<float>>; \
  template decltype(f<std::complex<double>>) f<std::complex<double>>
// NOLINTEND(bugprone-macro-parentheses)

namespace lanewise::cpu::LANEWISE_TARGET {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr bool kWide = HWY_MAX_BYTES == 64;
inline constexpr int kRegisters = HWY_ARCH_X86 && !kWide ? 16 : 32;

}  // namespace lanewise::cpu::LANEWISE_TARGET
