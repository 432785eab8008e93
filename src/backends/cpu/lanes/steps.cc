#include "backends/cpu/lanes/steps.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

// There is one step for each count of rows, which every order shares.
template <class T>
void eliminate_few_rows(Tile<T> a, int m, int n, int behind, int first, Ints<T>* rows,
                        const LuOptions<T>& options) {
  LuOptions<T> moving{options.pivoting, options.lower, options.rhs, options.ahead};
  if (moving.rhs != nullptr) moving.rhs += first;
  Ints<T> diagonal = ints<T>(first);
  const auto step = [&](auto below) LANEWISE_LAMBDA {
    if (m <= below) return true;
    if (moving.ahead != nullptr) moving.ahead->step();
    *rows++ = hn::Add(diagonal, eliminate_step(a, below, behind++, --n, moving));
    diagonal = hn::Add(diagonal, ints<T>(1));
    a = a.from(1, 1);
    return n > 0;
  };
  [&]<int... k>(std::integer_sequence<int, k...>) LANEWISE_LAMBDA {
    if ((step(Fixed<kSteppedRows<T> - 1 - k>()) && ...)) *rows = diagonal;
  }(Fixed<kSteppedRows<T> - 1>());
}

#define LANEWISE_INSTANTIATE(T) \
  template void eliminate_few_rows(Tile<T>, int, int, int, int, Ints<T>*, const LuOptions<T>&);
LANEWISE_FOR_EACH_TYPE(LANEWISE_INSTANTIATE)

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
