// Sums that keep their rounding errors, and add them back.
#pragma once

#include <cmath>

#include "backends/cpu/simd/pack.h"
#include "small/sums.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// A dot product as if in twice the precision: Ogita, Rump and Oishi's Dot2.
template <class T>
class CompensatedDot {
 public:
  HWY_INLINE CompensatedDot() : sum_(splat(T{0})), error_(sum_) {}

  HWY_INLINE void add(Pack<T> a, Pack<T> b) {
    add_term(a.re, b.re, sum_.re, error_.re);
    if constexpr (kIsComplex<T>) {
      add_term(hn::Neg(a.im), b.im, sum_.re, error_.re);
      add_term(a.re, b.im, sum_.im, error_.im);
      add_term(a.im, b.re, sum_.im, error_.im);
    }
  }
  [[nodiscard]] HWY_INLINE Pack<T> value() const { return add_scaled(sum_, error_, reals<T>(1)); }

 private:
  HWY_INLINE static void add_term(Vec<T> a, Vec<T> b, Vec<T>& sum, Vec<T>& error) {
    const Vec<T> term = hn::Mul(a, b);
#if HWY_TARGET == HWY_SCALAR  // whose MulAdd rounds twice
    const Vec<T> of_term = reals<T>(std::fma(hn::GetLane(a), hn::GetLane(b), -hn::GetLane(term)));
#else
    const Vec<T> of_term = hn::MulAdd(a, b, hn::Neg(term));
#endif
    const Vec<T> next = hn::Add(sum, term);
    const Vec<T> taken = hn::Sub(next, sum);
    const Vec<T> of_sum = hn::Add(hn::Sub(sum, hn::Sub(next, taken)), hn::Sub(term, taken));
    error = hn::Add(error, hn::Add(of_term, of_sum));
    sum = next;
  }

  Pack<T> sum_, error_;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
