// Not by __builtin_cpu_supports, which older Clangs cannot ask for F16C, nor link on Windows.
#include "backends/cpu/machine.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace lanewise::cpu {

bool machine_runs([[maybe_unused]] std::string_view target) {
#ifdef __x86_64__
  const bool wide = target == "avx512";
  if (!wide && target != "avx2") return true;
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned a = 0, b = 0, c = 0, d = 0;  // NOLINT(readability-isolate-declaration)
  __get_cpuid(1, &a, &b, &c, &d);
  if (!has(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return false;

  // The system must save the registers too.
  constexpr unsigned kYmmState = 0x06;
  constexpr unsigned kZmmState = 0xE6;
  asm volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
  if (!has(a, wide ? kZmmState : kYmmState)) return false;

  constexpr unsigned kAvx512 = bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 &&
         has(b, bit_AVX2 | bit_BMI | bit_BMI2 | (wide ? kAvx512 : 0));
#else
  return true;
#endif
}

}  // namespace lanewise::cpu
