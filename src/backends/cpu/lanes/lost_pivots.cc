#include "backends/cpu/lanes/lost_pivots.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class T>
void find_lost_pivots(const Strided<const T>& a, Group group, Assume assume, Ints<T>& positions) {
  const auto n = static_cast<int>(a.rows);
  LaneMatrix<T> matrix(n, n, Fetching::by_prefetcher);
  const LaneMatrix<T> factors(n, n);
  matrix.load(a, group);
  const auto entry = [tile = matrix.tile()](Index i, Index j)
                         LANEWISE_LAMBDA { return tile(i, j); };
  assign(factors.tile(), n, n, entry);
  if (assume == Assume::positive_definite) {
    factor_cholesky(factors.tile(), n);
    positions = lost_cholesky_pivot<T>(factors.tile(), n, entry);
    return;
  }
  Pivots<T> pivots;
  factor_lu(factors.tile(), n, n, pivots);
  positions = lost_pivot<T>(factors.tile(), n, entry, [&](Pack<T>* y) LANEWISE_LAMBDA {
    permute_rows(pivots.at, n, Tile<T>{y, 1}, 1, false);
  });
}

LANEWISE_INSTANTIATE_FUNCTION(find_lost_pivots);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
