// Where each lane's QR iteration stands, on a diagonal d and the entries e beside it.
#pragma once

#include "backends/cpu/simd/braid.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

inline constexpr int kMostSweepsPerValue = 30;  // LAPACK's bound; about 2 are needed

/// The lowest entries a and c of d that are joined by a b, and the row of c, or else 0.
template <class Reals>
struct Bottom {
  Reals end, a, b, c;
};

/// Sets e to zero below each lane's bottom, and shortens `length`, from which it is zero in every
/// lane, to suit.
template <class Reals, class Negligible>
HWY_INLINE Bottom<Reals> deflate(const Reals* d, Reals* e, int& length, Negligible negligible) {
  auto below = Reals::all(0) < Reals::all(1);
  Reals end = Reals::all(0), a = end, b = end, c = end;
  Reals row = Reals::all(length);
  for (int i = length - 1; i >= 0 && any(below); --i, row = row - Reals::all(1)) {
    end = select(below, row, end);
    a = select(below, d[i], a);
    b = select(below, e[i], b);
    c = select(below, d[i + 1], c);
    below = below & negligible(i);
    e[i] = zero_if(below, e[i]);
    length = every(below) ? i : length;
  }
  return {zero_if(below, end), a, b, c};
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
