// A block per matrix, in shared memory: narrow panels, with most of the work in the products that
// update the rest. The LU also runs in global memory, on panels too tall for shared.
#pragma once

#include "backends/cuda/tiers/tier.cuh"

namespace lanewise::gpu {

template <class T, class Offset = int>
class BlockTier : public InTile<T, BlockTeam, BlockTier<T, Offset>, Offset> {
  using Base = InTile<T, BlockTeam, BlockTier<T, Offset>, Offset>;
  using Base::a_, Base::pivots_, Base::team_;
  using Entries = Matrix<T, Offset>;

 public:
  using Scalar = T;
  using Team = BlockTeam;
  static constexpr bool kInverts = false;

  __device__ BlockTier(Team& team, Entries a, Matrix<int, Offset> pivots, T* /*scratch*/ = nullptr)
      : Base(team, a, pivots) {}

  __device__ void factor_lu(bool pivot) const {
#pragma unroll 1
    for (int first = 0; first < pivots_.rows; first += kPanel) {
      const int end = std::min(first + kPanel, pivots_.rows);
#pragma unroll 1
      for (int k = first; k < end; ++k) {
        const int chosen = find_pivot(k, pivot);
        if (team_.rank() == 0) pivots_(k) = chosen + 1;
        share(team_, 0, a_.cols, [&](int j) { a_.swap(k, chosen, j); });
        team_.sync();
        eliminate(k, end);
      }
      team_.sync();
      if (end < a_.cols) {
        substitute_panel(team_, a_.block(first, first, a_.rows - first, end - first), true,
                         a_.block(first, end, a_.rows - first, a_.cols - end));
      }
    }
  }

  __device__ void factor_cholesky() const {
    const int n = a_.rows;
#pragma unroll 1
    for (int first = 0; first < n; first += kPanel) {
      const int end = std::min(first + kPanel, n);
#pragma unroll 1
      for (int k = first; k < end; ++k) {
        const auto reduced = [&](int i) {
          T value = a_(i, k);
#pragma unroll 1
          for (int j = first; j < k; ++j)
            value = minus_product(value, a_(i, j), conjugate(a_(k, j)));
          return value;
        };
        const Real<T> root = root_of_pivot(real_part(reduced(k)));
        const Divisor<Real<T>> divisor(root);
        share(team_, k + 1, n, [&](int i) { a_(i, k) = divide_parts(reduced(i), divisor); });
        team_.sync();
        if (team_.rank() == 0) a_(k, k) = from_parts<T>(root);  // no longer read
      }
      if (end < n) {
        const Entries below = a_.block(end, first, n - end, end - first);
        multiply(team_, below, below.transposed(true), [&](int i, int j, T product) {
          if (j <= i) a_(end + i, end + j) = a_(end + i, end + j) - product;
        });
      }
      team_.sync();
    }
  }

  __device__ void substitute(Entries l, bool unit_diagonal, Entries x) const {
    if (has_few_columns(x) && l.rows <= team_.size()) {
      substitute_by_rows(team_, l, unit_diagonal, x);
    } else {
      substitute_by_panels(team_, l, unit_diagonal, x);
    }
  }

 private:
  /// Each thread searches the rows that it has just updated in `eliminate`.
  [[nodiscard]] __device__ int find_pivot(int k, bool pivot) const {
    Candidate<T> best;
    share(team_, k, pivot ? a_.rows : k + 1,
          [&](int i) { best = best.or_better({pivot_key(a_(i, k)), i}); });
    return team_.best(best).position;
  }

  /// The pivot row and each other are read whole before any is written, so that the loads overlap.
  __device__ void eliminate(int k, int end) const {
    using Row = std::array<T, kPanel - 1>;
    const auto rest_of = [&](int i) {
      Row row;
#pragma unroll
      for (int j = 0; j < kPanel - 1; ++j) row[j] = k + 1 + j < end ? a_(i, k + 1 + j) : T{};
      return row;
    };
    const Divisor<T> divisor(a_(k, k));
    const Row u = rest_of(k);
    share(team_, k + 1, a_.rows, [&](int i) {
      const Row row = rest_of(i);
      const T multiplier = divisor.divide(a_(i, k));
      a_(i, k) = multiplier;
#pragma unroll
      for (int j = 0; j < kPanel - 1; ++j) {
        if (k + 1 + j < end) a_(i, k + 1 + j) = minus_product(row[j], multiplier, u[j]);
      }
    });
  }
};

}  // namespace lanewise::gpu
