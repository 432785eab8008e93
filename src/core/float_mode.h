// The floating-point mode that kernels run in.
#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace lanewise {

/// For a scope: rounding to nearest, subnormals kept and no traps. The thread's own mode and flags
/// come back afterwards. So results do not depend on the thread, and XLA's flush-to-zero threads
/// do not turn a tiny pivot into a zero one.
class DefaultFloatMode {
 public:
#if defined(__x86_64__)  // <cfenv> would save all of the x87 unit, at a hundred times the cost
  DefaultFloatMode() noexcept : saved_(_mm_getcsr()) {
    _mm_setcsr(_MM_MASK_MASK);
    asm volatile("fnstcw %0" : "=m"(saved_x87_));
    if (saved_x87_ != kDefaultX87) asm volatile("fldcw %0" : : "m"(kDefaultX87));
  }
  ~DefaultFloatMode() {
    _mm_setcsr(saved_);
    // A flag that is left set would trap as soon as the caller's mode unmasks it.
    if (saved_x87_ != kDefaultX87) asm volatile("fnclex; fldcw %0" : : "m"(saved_x87_));
  }
#else
  DefaultFloatMode() noexcept {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }
#endif
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr unsigned short kDefaultX87 = 0x37F;  // some C libraries compute on that unit
  unsigned saved_;
  unsigned short saved_x87_ = 0;
#else
  std::fenv_t saved_{};
#endif
};

}  // namespace lanewise
