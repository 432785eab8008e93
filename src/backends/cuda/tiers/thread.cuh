// A thread per matrix, all of it in registers, with its order fixed at compile time. Rows are
// swapped by selecting, since registers cannot be indexed.
#pragma once

#include "backends/cuda/tiers/tier.cuh"

namespace lanewise::gpu {

template <class T, int N>
class ThreadTier {
 public:
  using Scalar = T;
  using Team = OneThread;
  using TileKind = DenseTiles;
  static constexpr bool kInverts = true;

  __device__ ThreadTier(Team& /*team*/, Matrix<T> a, Matrix<int> pivots, T* /*scratch*/)
      : tile_(a.data), pivot_tile_(pivots) {
    each<N * N / kMoved>([&](int piece) {
      const Piece values = reinterpret_cast<const Piece*>(tile_)[piece];
      each<kMoved>([&](int k) { entry_at(piece * kMoved + k) = values.values[k]; });
    });
  }

  __device__ void factor_lu(bool pivot) {
    each<N>([&](int k) {
      pivots_[k] = pivot ? find_pivot(k) : k;
      bring_up(k);
      const Divisor<T> divisor(r_[k][k]);
      each<N>([&](int i) {
        if (i <= k) return;
        r_[i][k] = divisor.divide(r_[i][k]);
        each<N>([&](int j) {
          if (j > k) r_[i][j] = minus_product(r_[i][j], r_[i][k], r_[k][j]);
        });
      });
    });
  }

  __device__ void factor_cholesky() {
    each<N>([&](int k) {
      const Real<T> root = root_of_pivot(real_part(r_[k][k]));
      const Divisor<Real<T>> divisor(root);
      r_[k][k] = from_parts<T>(root);
      each<N>([&](int i) {
        if (i <= k) return;
        r_[i][k] = divide_parts(r_[i][k], divisor);
        each<N>([&](int j) {
          if (j > k && j <= i) r_[i][j] = minus_product(r_[i][j], r_[i][k], conjugate(r_[j][k]));
        });
      });
    });
  }

  /// Gauss-Jordan. Below the diagonal it does just what `factor_lu` does, so the pivots are the
  /// same.
  __device__ int invert(bool zeroes_lost_pivot) {
    int info = 0;
    each<N>([&](int k) {
      pivots_[k] = find_pivot(k);
      bring_up(k);
      if (info == 0 && is_zero(r_[k][k])) info = k + 1;
      sweep(k);
    });
    // (pᵀ a)⁻¹ = a⁻¹ p, so the swaps are undone on the columns.
    each<N>([&](int step) {
      const int k = N - 1 - step;
      each_entry([&](int i, int j) {
        if (j > k) swap_if(j == pivots_[k], r_[i][k], r_[i][j]);
      });
    });
    return info == 0 && zeroes_lost_pivot ? last_lost_column() : info;
  }

  __device__ void take_pivots() {
    each<N>([&](int k) { pivots_[k] = std::max(pivot_tile_(k), 0) - 1; });
  }

  [[nodiscard]] __device__ int check(System system) const {
    const auto factors = [&](int i, int j) { return r_[i][j]; };
    int info = 0;
    each<N>([&](int step) {
      const int k = N - 1 - step;
      const T entry =
          system.zeroes_lost_pivot ? diagonal_unless_lost(factors, k, system.is_lu()) : r_[k][k];
      if (system.form == Form::positive_definite ? is_nan(entry) : is_zero(entry)) info = k + 1;
    });
    each<N>([&](int k) {
      if (system.form == Form::lu && (pivots_[k] < k || pivots_[k] >= N)) info = -1;
    });
    return system.unit_diagonal ? 0 : info;
  }

  __device__ __forceinline__ void solve(System system, Matrix<T> x) const {
    const bool is_lu = system.is_lu();
#pragma unroll 1
    for (int j = 0; j < x.cols; ++j) {
      Column column;
      each<N>([&](int i) { column[i] = x(i, j); });
      if (is_lu && system.transposed) {
        substitute<true, true>(false, false, column);
        substitute<false, true>(true, false, column);
        each<N>([&](int step) { swap_rows(N - 1 - step, column); });
      } else {
        if (is_lu) each<N>([&](int k) { swap_rows(k, column); });
        if (system.form != Form::upper) {
          substitute<true, false>(is_lu || system.unit_diagonal, false, column);
        }
        if (is_lu || system.form == Form::upper) {
          substitute<false, false>(system.unit_diagonal, false, column);
        } else if (system.form != Form::lower) {
          substitute<false, true>(false, true, column);
        }
      }
      each<N>([&](int i) { x(i, j) = column[i]; });
    }
  }

  __device__ void keep() {
    each<N * N / kMoved>([&](int piece) {
      Piece values;
      each<kMoved>([&](int k) { values.values[k] = entry_at(piece * kMoved + k); });
      reinterpret_cast<Piece*>(tile_)[piece] = values;
    });
  }
  __device__ void keep_pivots(int first_row) const {
    each<N>([&](int k) { pivot_tile_(k) = first_row + pivots_[k] + 1; });
  }
  __device__ void keep_lower() {
    each_entry([&](int i, int j) {
      if (j > i) r_[i][j] = T{};
    });
    keep();
  }

 private:
  using Column = std::array<T, N>;
  /// A tile that fills whole packets is read and written in them.
  static constexpr int kMoved = N * N % Packet<T>::kCount == 0 ? Packet<T>::kCount : 1;
  struct alignas(kMoved * sizeof(T)) Piece {
    std::array<T, kMoved> values;
  };

  template <int kCount, class Visit>
  __device__ __forceinline__ static void each(Visit visit) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) visit(i);
  }

  template <class Visit>
  __device__ __forceinline__ static void each_entry(Visit visit) {
    each<N>([&](int i) { each<N>([&](int j) { visit(i, j); }); });
  }

  __device__ T& entry_at(int number) { return r_[number / N][number % N]; }

  [[nodiscard]] __device__ __forceinline__ int find_pivot(int k) const {
    Candidate<T> best{pivot_key(r_[k][k]), k};
    each<N>([&](int i) {
      if (i > k && pivot_key(r_[i][k]) > best.key) best = {pivot_key(r_[i][k]), i};
    });
    return best.position;
  }

  __device__ __forceinline__ static void swap_if(bool wanted, T& a, T& b) {
    const T first = a;
    const T second = b;
    a = wanted ? second : first;
    b = wanted ? first : second;
  }

  __device__ __forceinline__ void bring_up(int k) {
    each_entry([&](int i, int j) {
      if (i > k) swap_if(i == pivots_[k], r_[k][j], r_[i][j]);
    });
  }

  __device__ __forceinline__ void swap_rows(int k, Column& column) const {
    each<N>([&](int i) {
      if (i > k) swap_if(i == pivots_[k], column[k], column[i]);
    });
  }

  /// While the registers hold the inverse, and the tile the matrix.
  [[nodiscard]] __device__ __forceinline__ int last_lost_column() const {
    asm volatile("" ::: "memory");  // or the matrix stays in registers too, from its first reading
    std::array<Rounding<T>, N> roundings;
    each<N * N / kMoved>([&](int piece) {
      const Piece values = reinterpret_cast<const Piece*>(tile_)[piece];
      each<kMoved>([&](int k) {
        const int i = (piece * kMoved + k) / N, j = (piece * kMoved + k) % N;
        roundings[j].add(r_[j][i], values.values[k]);
      });
    });
    int info = 0;
    each<N>([&](int j) { info = is_lost_in_inverse(roundings[j]) ? j + 1 : info; });
    return info;
  }

  /// Clears column k, and stores there the column of the inverse that has just become nonzero.
  __device__ __forceinline__ void sweep(int k) {
    const Divisor<T> divisor(r_[k][k]);
    each<N>([&](int i) { r_[i][k] = divisor.divide(i == k ? from_parts<T>(1) : -r_[i][k]); });
    each_entry([&](int i, int j) {
      if (i != k && j != k) r_[i][j] = plus_product(r_[i][j], r_[i][k], r_[k][j]);
    });
    each<N>([&](int j) {
      if (j != k) r_[k][j] = r_[k][j] * r_[k][k];
    });
  }

  /// With the lower or the upper triangle, of the matrix or of its transpose.
  template <bool kLower, bool kTransposed>
  __device__ __forceinline__ void substitute(bool unit_diagonal, bool conjugated,
                                             Column& column) const {
    const auto at = [&](int i, int j) {
      return conjugate(kTransposed ? r_[j][i] : r_[i][j], conjugated);
    };
    each<N>([&](int step) {
      const int k = kLower ? step : N - 1 - step;
      if (!unit_diagonal) column[k] = Divisor<T>(at(k, k)).divide(column[k]);
      each<N>([&](int i) {
        if (kLower ? i > k : i < k) column[i] = minus_product(column[i], at(i, k), column[k]);
      });
    });
  }

  T* tile_;
  Matrix<int> pivot_tile_;
  std::array<Column, N> r_;
  std::array<int, N> pivots_ = {};  ///< counted from 0
};

}  // namespace lanewise::gpu
