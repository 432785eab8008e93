#include "backends/cpu/lanes/inverse.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// A row at a time needs a load for each product, so the strip of x must stay in L1. Larger tiles
/// go by blocks of rows.
constexpr int kLargestByRows = 20;
template <class T>
constexpr int kWidestStrip = kIsComplex<T> ? 5 : 12;
template <class T>
constexpr int kNarrowestStrip = kIsComplex<T> ? 3 : 6;

template <int kCols, class T>
HWY_NOINLINE void strip(Tile<T> lu, int n, const Ints<T>* sources, const Reciprocal<T>* reciprocals,
                        Pack<T>* HWY_RESTRICT x, Index stride, int left) {
  invert_strip<kCols>(lu, n, sources, reciprocals, Tile<T>{x + left, stride}, left);
}

}  // namespace

template <class T>
void invert_lu(Tile<T> lu, int n, const Pivots<T>& pivots, Tile<T> x) {
  Reciprocals<T> reciprocals;
  reciprocals.compute(lu, n);
  Ints<T> sources[cutoffs::kLanes];
  trace_rows<T>(pivots.at, n, sources);
  if (n >= kNarrowestStrip<T> && n <= kLargestByRows) {
    for (int left = 0, strips = static_cast<int>(divide_up(n, kWidestStrip<T>)); strips > 0;
         --strips) {
      const int width = (n - left) / strips;
      with_fixed<kNarrowestStrip<T>, kWidestStrip<T>>(width, [&](auto cols) LANEWISE_LAMBDA {
        strip<cols>(lu, n, sources, reciprocals.at, x.data, x.stride, left);
      });
      left += width;
    }
    return;
  }
  for (int i = 0; i < n; ++i) {
    Ints<T> distance = sources[i];
    for (int j = 0; j < n; ++j, distance = hn::Sub(distance, ints<T>(1)))
      x(i, j) = from_real<T>(hn::IfThenElseZero(equal<T>(distance, ints<T>(0)), reals<T>(1)));
  }
  substitute(lu, n, Triangle::lower, {.unit = true}, x, n);
  substitute(lu, n, Triangle::upper, {.reciprocals = reciprocals.at}, x, n);
}

#define LANEWISE_INSTANTIATE(T) template void invert_lu(Tile<T>, int, const Pivots<T>&, Tile<T>);
LANEWISE_FOR_EACH_TYPE(LANEWISE_INSTANTIATE)

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
